"""The subcommands of `tilework`. Each module has a `main` that takes the arguments after the command's name."""

COMMANDS = {
    "run": "Run a program with `import triton` giving Tilework",
    "cache": "Show or clear compiled code and tuning results",
    "check": "Run a program, and report the mistakes in its kernels",
}

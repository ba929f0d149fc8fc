"""The subcommands of `tilework`. Each module has a `main` that takes the arguments after the command's name."""

COMMANDS = {
    "run": "Run a program with `import triton` giving Tilework",
    "cache": "Show or clear compiled code and tuning results",
    "check": "Run a program, and report the mistakes in its kernels",
    "bench": "Check and time a kernel beside its baselines",
    "profile": "Run a program, and show which kernels are worth work",
    "explain": "Run a program, and show what the compiler made of each line",
    "trace": "Run a program, and save a timeline of its kernels' copies, products and waits",
    "doctor": "Show what this machine has, and how to get the rest",
}

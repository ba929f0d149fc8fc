// Python source: as a whole file, and as a kernel through the parser and, if it parses, the evaluator.
#include "frontend/bare_host.h"
#include "frontend/frontend.h"
#include "frontend/parser.h"
#include "fuzzing.h"
#include "script/syntax.h"

void tilework::readInput(std::string_view bytes) {
  using namespace frontend;
  const auto source = std::make_shared<const SourceText>(SourceText{"input.py", std::string(bytes)});
  accepts([&] { script::parseFile(source); });
  accepts([&] {
    const auto syntax = parseFunction(source);
    Signature signature;
    for (const ast::Parameter& parameter : syntax->parameters) {
      // By the names that the random kernels use.
      const lang::DType type =
          parameter.name.starts_with('n') ? lang::DType::Int32 : lang::DType(lang::DType::Int32, 1);
      signature.push_back(Argument::value(type));
    }
    BareHost host;
    try {
      translate(std::make_shared<const Definition>(Definition{syntax, std::make_shared<const Handle>()}), signature,
                host);
    } catch (const Error& error) {
      TW_CHECK(error.code() != "invalid-ir");
      throw;
    }
  });
}

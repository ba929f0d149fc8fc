#include "host_source.h"

#include <algorithm>
#include <utility>

#include "frontend/limits.h"
#include "frontend/parser.h"
#include "host_objects.h"
#include "support/error.h"

namespace tilework::python {

namespace {

std::string normalized(std::string_view name) {
  return textOf(nb::module_::import_("unicodedata").attr("normalize")("NFKC", nb::str(name.data(), name.size())));
}

/// Python numbers a function from its first decorator's expression, which brackets may put on a line after the `@`.
int lineOfFirstDecorator(const nb::list& lines, int firstLine) {
  for (int line = firstLine - 1; line >= 1 && std::cmp_less_equal(line, lines.size()); --line) {
    std::string code = textOf(lines[line - 1]);
    code.resize(std::min(code.find('#'), code.size()));
    std::erase_if(code, [](char c) { return std::string_view(" \t\f\r\n(\\").find(c) != std::string_view::npos; });
    if (!code.empty()) return code == "@" ? line : firstLine;
  }
  return firstLine;
}

}  // namespace

Source::Source(nb::handle function) {
  const nb::object code = function.attr("__code__");
  const nb::object path = code.attr("co_filename");
  path_ = textOf(path);
  name_ = textOf(code.attr("co_name"));
  firstLine_ = std::max(1, nb::cast<int>(code.attr("co_firstlineno")));
  // Notebooks and tools that `exec` their code register it here. Checking catches a file that was edited and reloaded.
  const nb::module_ cache = nb::module_::import_("linecache");
  cache.attr("checkcache")(path);
  lines_ = nb::list(cache.attr("getlines")(path, function.attr("__globals__")));
  // From Python 3.13 on, this has what was typed at the prompt or given with `-c`.
  const nb::object interactive = nb::getattr(cache, "_getlines_from_code", nb::none());
  if (lines_.empty() && !interactive.is_none()) lines_ = nb::list(interactive(code));
  firstLine_ = lineOfFirstDecorator(lines_, firstLine_);
}

Source::Source(nb::handle function, const nb::str& text)
    : path_(strf("<{}>", textOf(function.attr("__name__")))), firstLine_(1) {
  lines_.append(text);
}

const std::shared_ptr<const frontend::ast::Function>& Source::syntax() {
  if (syntax_) return syntax_;
  auto source = std::make_shared<SourceText>(SourceText{path_, {}, firstLine_});
  for (size_t line = firstLine_ - 1; line < lines_.size() && source->text.size() <= 2 * frontend::kMaxSourceBytes;
       ++line) {
    source->text += textOf(lines_[line]);
    if (!source->text.ends_with('\n')) source->text += '\n';
  }
  auto parsed = source->text.empty() || name_ == "<lambda>" ? nullptr : frontend::parseFunction(source, normalized);
  if (!parsed || (parsed->name != name_ && !name_.empty())) {
    throw Error(ErrorKind::User, "no-source",
                strf("cannot find the source of {}; define it with `def` in a file or a notebook, or register its text "
                     "with linecache",
                     name_),
                {std::make_shared<SourceText>(SourceText{path_}), firstLine_});
  }
  lines_ = nb::list();
  syntax_ = std::move(parsed);
  return syntax_;
}

std::string Source::text() {
  const frontend::ast::Function& function = *syntax();
  std::string dedented;
  int skippable = 0;
  for (const char c : function.text) {
    if (skippable-- > 0 && (c == ' ' || c == '\t')) continue;
    dedented += c;
    skippable = c == '\n' ? function.place.column : 0;
  }
  return dedented;
}

void bindSource(nb::module_& module) {
  nb::class_<Source>(module, "Source")
      .def(nb::init<nb::handle>())
      .def(nb::init<nb::handle, const nb::str&>())
      .def_rw("vocabulary", &Source::vocabulary)
      .def_prop_ro("text", [](Source& self) { return nb::str(self.text().c_str()); });
}

}  // namespace tilework::python

#include "common/params/parser.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/params/parameters.h"

namespace redogate::params {
namespace {

std::string_view with_article(GroupKind kind) { return kind == GroupKind::kExtract ? "an extract" : "a replicat"; }

class Parser {
 public:
  Parser(std::string file, std::string group, std::optional<GroupKind> wanted)
      : file_{std::move(file)}, wanted_{wanted} {
    draft_.settings.group = std::move(group);
  }

  void parse(const Statement& statement) {
    Scanner in{statement};
    const Place start = in.place();
    std::string echo = statement.text;
    if (in.accept("EXTRACT")) {
      parse_group_line(in, start, GroupKind::kExtract);
    } else if (in.accept("REPLICAT")) {
      parse_group_line(in, start, GroupKind::kReplicat);
    } else {
      const Parameter& parameter = accept_parameter(in);
      check_belongs(parameter, start);
      parameter.parse(in, draft_);
      note_toggle(parameter, start);
      if (parameter.holds_credentials) echo = fmt::format("{} ***", parameter.name);
    }
    in.expect_end();
    draft_.settings.echo.push_back(std::move(echo));
  }

  Settings finish() {
    if (!group_line_) throw error_at(file_, {}, expected_group_line());
    Settings& settings = draft_.settings;
    const auto require = [&](bool present, std::string_view parameter) {
      if (!present) throw error_at(file_, *group_line_, fmt::format("{} needs {}", settings.group, parameter));
    };
    if (settings.kind == GroupKind::kExtract) {
      require(!settings.login.database.empty(), "a SOURCEDB parameter");
      require(!settings.extract.trail.empty(), "an EXTTRAIL parameter");
      require(!settings.extract.tables.included.empty(), "a TABLE statement");
      require(!settings.extract.log.archives_only || !settings.extract.log.archives.empty(),
              "TRANLOGOPTIONS ALTARCHIVELOGDEST for ARCHIVEDLOGONLY");
    } else {
      require(!settings.login.database.empty(), "a TARGETDB parameter");
      require(!settings.replicat.maps.empty(), "a MAP statement");
    }
    if (unused_toggle_) settings.warnings.push_back(*unused_toggle_);
    return std::move(settings);
  }

 private:
  void parse_group_line(Scanner& in, Place start, GroupKind kind) {
    const std::string& group = draft_.settings.group;
    if (group_line_) throw in.error(start, "the group is named a second time");
    if (wanted_ && kind != *wanted_) {
      throw in.error(start, fmt::format("this file is for {}, but {} is used as {}", with_article(kind), group,
                                        with_article(*wanted_)));
    }
    const Place name_place = in.place();
    if (const std::string name = in.word("a group's name"); !equal_ignoring_case(name, group)) {
      throw in.error(name_place, fmt::format("this file names the group {}, but belongs to {}", name, group));
    }
    draft_.settings.kind = kind;
    group_line_ = start;
  }

  static const Parameter& accept_parameter(Scanner& in) {
    std::vector<std::string_view> names{"EXTRACT", "REPLICAT"};
    for (const Parameter& parameter : parameters()) {
      if (in.accept(parameter.name)) return parameter;
      names.push_back(parameter.name);
    }
    for (const std::string_view name : unsupported_parameters()) {
      if (equal_ignoring_case(in.peek_keyword(), name)) {
        throw in.error(fmt::format("{} is not supported by this version", name));
      }
    }
    throw in.unknown("parameter", names);
  }

  void check_belongs(const Parameter& parameter, Place at) const {
    if (!group_line_ && parameter.name != "CHECKPARAMS") throw error_at(file_, at, expected_group_line());
    if (parameter.only_for && parameter.only_for != draft_.settings.kind) {
      throw error_at(
          file_, at,
          fmt::format("{} belongs in the parameters of {}", parameter.name, with_article(*parameter.only_for)));
    }
  }

  // Turning a toggle off after the last MAP is a habit. Turning one on there is a mistake.
  void note_toggle(const Parameter& parameter, Place at) {
    if (parameter.name == "MAP") unused_toggle_.reset();
    if (parameter.name == "HANDLECOLLISIONS" || parameter.name == "INSERTMISSINGUPDATES") {
      unused_toggle_ =
          at_place(file_, at, fmt::format("{} has no effect: it governs the MAP statements after it", parameter.name));
    }
  }

  std::string expected_group_line() const {
    return fmt::format("the file must begin with {} {}", wanted_ ? to_string(*wanted_) : "EXTRACT or REPLICAT",
                       draft_.settings.group);
  }

  std::string file_;
  std::optional<GroupKind> wanted_;
  Draft draft_;
  std::optional<Place> group_line_;
  std::optional<std::string> unused_toggle_;
};

}  // namespace

Settings parse_settings(const std::string& file, std::string_view content, const std::string& group,
                        std::optional<GroupKind> kind) {
  Parser parser{file, group, kind};
  for (const Statement& statement : split_statements(file, content)) parser.parse(statement);
  return parser.finish();
}

Settings read_settings(FileSystem& files, const Path& file, const std::string& group, std::optional<GroupKind> kind) {
  const auto content = files.read_whole(file, kLargestFileBytes);
  if (!content) {
    throw Error{Code::kParameter, fmt::format("group {} has no parameter file {}", group, file.string()),
                "Write it; docs/parameters.md has an example."};
  }
  return parse_settings(file.string(), *content, group, kind);
}

}  // namespace redogate::params

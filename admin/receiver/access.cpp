#include "admin/receiver/access.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/params/scanner.h"
#include "common/trail/reader.h"
#include "replicat/run/replicat_group.h"

namespace redogate::admin {
namespace {

bool is_for_pumps(const AccessRule& rule) {
  return rule.program.matches("server") || rule.program.matches("collector");
}

bool applies(const AccessRule& rule, const Sender& sender) {
  const auto is_named = [&](const std::string& name) { return rule.certificate.value().matches(name); };
  return is_for_pumps(rule) && rule.address.matches(sender.address) &&
         (!rule.certificate || std::ranges::any_of(sender.names, is_named));
}

bool covers(const Home& home, const std::vector<std::string>& patterns, const Path& trail) {
  return std::ranges::any_of(patterns, [&](const std::string& text) {
    const Path pattern = home.resolve(text);
    return pattern.parent_path() == trail.parent_path() &&
           NamePattern{pattern.filename()}.matches(trail.filename().native());
  });
}

}  // namespace

std::string to_string(const Sender& sender) {
  return printable(sender.names.empty() ? sender.address
                                        : fmt::format("{} at {}", sender.names.front(), sender.address));
}

Path allowed_trail(const Home& home, const ManagerSettings& settings, const Sender& sender, const std::string& trail) {
  const auto refusal = [&](std::string_view why, std::string_view next_step) {
    return Error{Code::kPeerRefused, fmt::format("{} may not write {}: {}", to_string(sender), printable(trail), why),
                 next_step};
  };
  const Path path = home.resolve(trail);
  const Path inside = path.lexically_relative(home.root());
  const std::string prefix = path.filename();
  if (inside.empty() || *inside.begin() == "..")
    throw refusal("it is outside the home", "Name a trail such as ./dirdat/ra.");
  if (prefix.empty() || prefix.size() > 64 ||
      !std::ranges::all_of(prefix, [](char c) { return is_word_character(c) || c == '.' || c == '-'; }))
    throw refusal("it does not end in a name of up to 64 letters, digits, dots, dashes or _", "");

  const std::vector<std::string> usual{"dirdat/*"};
  bool is_allowed =
      !settings.receives_clear_text && covers(home, usual, path) &&
      std::ranges::none_of(settings.access, [](const AccessRule& rule) { return rule.allow && is_for_pumps(rule); });
  for (const AccessRule& rule : settings.access) {
    if (!applies(rule, sender) || (!rule.trails.empty() && !covers(home, rule.trails, path))) continue;
    is_allowed = rule.allow && (!rule.trails.empty() || covers(home, usual, path));
    break;
  }
  if (!is_allowed) throw refusal("no ACCESSRULE allows it", "Add one to that home's mgr.prm, and restart its manager.");
  return path;
}

Group allowed_replicat(const Home& home, const ManagerSettings& settings, const Sender& sender,
                       const net::CommandRequest& request) {
  if (settings.receives_clear_text)
    throw Error{Code::kPeerRefused, "it takes commands only over TLS", "Take CLEARTEXT off PORT and RMTHOST."};
  const Path trail = allowed_trail(home, settings, sender, request.trail);
  const auto identity = trail::read_identity(home.files(), trail);
  if (identity != request.identity) {
    throw Error{
        Code::kPeerRefused,
        fmt::format("trail {} {}", printable(request.trail), identity ? "is another pump's" : "has no files yet"),
        identity ? "Check RMTTRAIL." : "Start the pump, and give the command again."};
  }
  const auto name = params::normal_group_name(request.replicat);
  const auto group = name ? home.find_group(*name) : std::nullopt;
  // One answer for all, so that a peer learns nothing of other trails' replicats.
  if (!group || group->kind != GroupKind::kReplicat ||
      home.resolve(replicat::inspect_replicat(home, group->name).trail) != trail) {
    throw Error{
        Code::kPeerRefused,
        fmt::format("no REPLICAT {} reads {} here", printable(to_upper(request.replicat)), printable(request.trail)),
        "See INFO ALL in that home."};
  }
  return *group;
}

}  // namespace redogate::admin

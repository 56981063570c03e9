#include "replicat/targets/kafka/topic_owners.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/crc32c.h"
#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/trail/reader.h"
#include "replicat/checkpoint/checkpoint_file.h"
#include "replicat/targets/kafka/format.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::kafka {
namespace {

std::string unambiguous(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += enclose(part, '"') + '.';
  return text;
}

// Kafka has no two topics that differ only in these.
std::string without_dots(std::string topic) {
  std::ranges::replace(topic, '.', '_');
  return topic;
}

sqlite::Database open_record(const Path& file) {
  sqlite::Database database{file, false};
  database.wait_for_writers_however_long();
  database.execute(
      "PRAGMA synchronous = EXTRA; "
      "CREATE TABLE IF NOT EXISTS owners (kind TEXT, name TEXT, owner TEXT NOT NULL, PRIMARY KEY (kind, name)); "
      "CREATE TABLE IF NOT EXISTS senders (topic TEXT, brokers TEXT, group_name TEXT, UNIQUE (topic, brokers, "
      "group_name))");
  return database;
}

}  // namespace

bool TopicOwners::claim(std::string_view kind, const std::string& name, const std::vector<std::string>& owner) const {
  const sqlite::Database database = open_record(file_);
  const std::string text = unambiguous(owner);
  database.prepare("INSERT OR IGNORE INTO owners VALUES (?, ?, ?)").bind(kind).bind(name).bind(text).run();
  sqlite::Statement own = database.prepare("SELECT 1 FROM owners WHERE kind = ? AND name = ? AND owner = ?");
  return own.bind(kind).bind(name).bind(text).run() == 1;
}

// The owner is the names and not the template, so that `a.b` is the same topic however a template arrives at it.
std::string TopicOwners::claim_topic(const std::string& wanted, const std::vector<std::string>& parts) const {
  std::string plain = legal_topic(wanted);
  const bool is_clear = plain == wanted && std::ranges::none_of(parts, [](const std::string& part) {
                          return part.find('.') != std::string::npos;
                        });
  std::vector<std::string> owner = is_clear ? std::vector<std::string>{} : parts;
  owner.push_back(wanted);
  if (claim("topic", without_dots(plain), owner)) return plain;
  const std::string own = legal_topic(fmt::format("{}-{:08x}", plain, crc32c(unambiguous(owner))));
  if (!claim("topic", without_dots(own), owner)) {
    throw Error{Code::kTargetUnfit, fmt::format("the topics {} and {} both belong to other tables", plain, own),
                fmt::format("Give {} another TARGET in its MAP.", wanted)};
  }
  log_info(Code::kTableMapped,
           fmt::format("{} goes to topic {}, since Kafka would take {} for another table's topic", wanted, own, plain));
  return own;
}

std::optional<std::uint64_t> TopicOwners::source_of(const std::string& group) const {
  if (!home_.files().exists(home_.checkpoint_file({GroupKind::kReplicat, group}))) return std::nullopt;
  const auto identity = trail::read_identity(home_.files(), home_.resolve(read_checkpoint(home_, group).trail));
  return identity ? std::optional{identity->system_id} : std::nullopt;
}

// The sources are looked up afresh, so a group that was deleted, or whose source has moved, is in nobody's way.
void TopicOwners::claim_for_source(const std::string& topic, const std::string& brokers,
                                   const std::string& group) const {
  const sqlite::Database database = open_record(file_);
  database.prepare("INSERT OR IGNORE INTO senders VALUES (?, ?, ?)").bind(topic).bind(brokers).bind(group).run();
  sqlite::Statement senders =
      database.prepare("SELECT group_name FROM senders WHERE topic = ? AND brokers = ? ORDER BY rowid");
  for (senders.bind(topic).bind(brokers); senders.next_row() && senders.text(0) != group;) {
    const auto theirs = source_of(senders.text(0));
    const auto ours = source_of(group);
    if (!theirs || !ours || theirs == ours) continue;
    throw Error{
        Code::kTargetUnfit,
        fmt::format("topic {} has the rows that replicat {} sends from another server's database of the same name",
                    topic, senders.text(0)),
        "Set topic.prefix in this replicat's properties: to another name, or to that one to merge the two."};
  }
}

bool TopicOwners::claim_keys(const std::string& topic, const TableName& table) const {
  return claim("keys", topic, {table.schema, table.table});
}

}  // namespace redogate::replicat::kafka

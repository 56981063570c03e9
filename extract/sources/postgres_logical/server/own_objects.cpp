#include "extract/sources/postgres_logical/server/own_objects.h"

#include <fmt/core.h>

#include "common/base/random_id.h"
#include "common/base/sealed.h"
#include "extract/sources/postgres_wal/dictionary/extensions.h"

namespace redogate::extract::logical {
namespace {

constexpr SealedFormat kOwnObjectsFormat{.magic = "RGLOGOBJ", .version = 1, .name = "list of objects"};

Path own_objects_file(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group}).replace_extension(".logical");
}

}  // namespace

std::vector<std::string> OwnObjects::publications() const {
  if (!owns_publications()) return {given_publication};
  return {publication(), inserts_publication()};
}

std::string OwnObjects::trigger_schema() const { return std::string{kDdlTriggerPrefix} + stem; }

OwnObjects new_own_objects(const Settings& settings) {
  return {fmt::format("{}_{:08x}", settings.group, random_id() >> 32), settings.extract.log.slot,
          settings.extract.log.publication};
}

std::optional<OwnObjects> read_own_objects(const Home& home, const std::string& group) {
  std::optional<OwnObjects> objects;
  read_sealed_file(home.files(), own_objects_file(home, group), kOwnObjectsFormat,
                   "Restore it from a backup. Or remove it, drop the group's slot and publications on the source, and "
                   "add the extract again.",
                   [&](ByteReader& body) {
                     const auto name = [&] { return std::string{body.read_string("a name")}; };
                     objects = {name(), name(), name(), body.read<std::uint8_t>("a flag") != 0};
                   });
  return objects;
}

OwnObjects expect_own_objects(const Home& home, const Settings& settings) {
  const std::optional<OwnObjects> objects = read_own_objects(home, settings.group);
  if (!objects)
    throw Error{Code::kLogicalSlot, "the extract has given its slot up", how_to_begin_afresh(settings.group)};
  if (objects->given_slot == settings.extract.log.slot &&
      objects->given_publication == settings.extract.log.publication)
    return *objects;
  throw Error{
      Code::kParameter, "SLOT or PUBLICATION is not as it was when the extract was added",
      fmt::format("Put it back. Or run DELETE OBJECTS {0} and ALTER EXTRACT {0}, BEGIN NOW, and copy the tables "
                  "afresh.",
                  settings.group)};
}

void write_own_objects(const Home& home, const std::string& group, const OwnObjects& objects) {
  ByteBuffer body;
  for (const std::string& name : {objects.stem, objects.given_slot, objects.given_publication}) body.put_string(name);
  body.put(objects.has_trigger);
  home.files().replace_durably(own_objects_file(home, group), seal(kOwnObjectsFormat, body.view()));
}

void forget_own_objects(const Home& home, const std::string& group) {
  home.files().remove(own_objects_file(home, group));
}

std::string how_to_begin_afresh(const std::string& group) {
  return fmt::format("Run ALTER EXTRACT {}, BEGIN NOW, and copy the tables afresh with INSTANTIATE ..., REPLACE.",
                     group);
}

}  // namespace redogate::extract::logical

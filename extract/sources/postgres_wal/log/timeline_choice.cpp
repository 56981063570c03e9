#include "extract/sources/postgres_wal/log/timeline_choice.h"

#include "common/base/sealed.h"

namespace redogate::extract {
namespace {

constexpr SealedFormat kFormat{.magic = "RGTIMELN", .version = 1, .name = "timeline file"};

Path path_of(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group}).replace_extension(".timeline");
}

}  // namespace

void TimelineChoice::choose(std::uint32_t timeline, const std::set<std::uint32_t>& present) {
  chosen = timeline;
  dismissed = {present.upper_bound(timeline), present.end()};
}

TimelineChoice read_timeline_choice(const Home& home, const std::string& group) {
  TimelineChoice choice;
  read_sealed_file(home.files(), path_of(home, group), kFormat,
                   "Remove the file. The extract asks again if it needs to.", [&](ByteReader& body) {
                     choice.chosen = body.read<std::uint32_t>("the timeline");
                     for (std::size_t left = body.read_count("the other timelines"); left > 0; --left)
                       choice.dismissed.insert(body.read<std::uint32_t>("a timeline"));
                   });
  return choice;
}

void write_timeline_choice(const Home& home, const std::string& group, const TimelineChoice& choice) {
  ByteBuffer body;
  body.put(choice.chosen);
  body.put_varint(choice.dismissed.size());
  for (const std::uint32_t timeline : choice.dismissed) body.put(timeline);
  home.files().replace_durably(path_of(home, group), seal(kFormat, body.view()));
}

void remove_timeline_choice(const Home& home, const std::string& group) { home.files().remove(path_of(home, group)); }

}  // namespace redogate::extract

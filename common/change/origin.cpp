#include "common/change/origin.h"

#include "common/base/byte_reader.h"
#include "common/base/stored_time.h"

namespace redogate {

std::string encode_origins(const Origins& origins) {
  ByteBuffer out;
  for (const Origin& origin : origins) {
    out.put(origin.system_id);
    out.put_string(origin.database);
    put_time(out, origin.server_started);
    put_csn(out, origin.csn);
    out.put(origin.xid);
    put_time(out, origin.commit_time);
    out.put_varint(origin.objects.size());
    for (const Origin::Object& object : origin.objects) {
      out.put_string(object.name.schema);
      out.put_string(object.name.table);
      out.put(object.id);
      out.put_string(object.went_into.schema);
      out.put_string(object.went_into.table);
    }
  }
  return std::string{out.view()};
}

Origins decode_origins(Bytes encoded) {
  Origins origins;
  for (ByteReader in{encoded}; !in.done();) {
    Origin origin{.system_id = in.read<std::uint64_t>("an origin's system id"),
                  .database = std::string{in.read_string("an origin's database")},
                  .server_started = read_time(in, "a server's start"),
                  .csn = read_csn(in),
                  .xid = in.read<std::uint64_t>("a transaction id"),
                  .commit_time = read_time(in, "a commit time")};
    const auto read_name = [&] {
      return TableName{std::string{in.read_string("a schema")}, std::string{in.read_string("a name")}};
    };
    for (std::size_t left = in.read_count("an origin's objects"); left > 0; --left) {
      origin.objects.insert({read_name(), in.read<std::uint32_t>("a table's id"), read_name()});
    }
    origins.push_back(std::move(origin));
  }
  return origins;
}

bool KnownOrigins::learn(const Origins& origins) {
  bool is_news = false;
  for (const Origin& origin : origins) {
    const auto [entry, is_new] = objects_.try_emplace({origin.system_id, origin.database, origin.server_started});
    const std::size_t known = entry->second.size();
    entry->second.insert(origin.objects.begin(), origin.objects.end());
    is_news |= is_new || entry->second.size() > known;
  }
  return is_news;
}

}  // namespace redogate

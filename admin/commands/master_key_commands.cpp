// The keys of ENCRYPTTRAIL.
#include <fmt/core.h>

#include "admin/commands/commands.h"
#include "common/base/sealed.h"
#include "common/base/text.h"
#include "common/daemon/credential_store.h"

namespace redogate::admin {
namespace {

constexpr SealedFormat kExportFormat{.magic = "RGMASTER", .version = 1, .name = "master key file"};
constexpr std::size_t kLongestName = 32;

struct Keys {
  explicit Keys(Call& call) : lock{lock_store(call.home())}, store{call.home()} {
    const std::string next = to_upper(call.in.peek_keyword());
    if (!call.in.at_end() && next != "FILE" && next != "VERSION") name = to_lower(call.in.identifier("a key's name"));
    if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, is_word_character))
      throw mistake("a key's name has up to 32 letters, digits or _");
    if (store.exists()) contents = store.read();
  }

  bool exists() const { return std::ranges::count(contents.keys, name, &MasterKey::name) != 0; }
  void must_exist() const {
    if (!exists()) throw mistake(fmt::format("there is no master key {}", name), "See INFO MASTERKEY.");
  }
  void save(Call& call, const std::string& done) {
    if (!store.exists()) store.create();
    store.write(contents);
    call.record(fmt::format("Master key {} {}.", name, done));
  }

  GroupLock lock;
  CredentialStore store;
  CredentialStore::Contents contents;
  std::string name{kUsualMasterKey};
};

Path take_key_file(Call& call) {
  const Path file = call.home().resolve(call.in.path("a file"));
  call.in.expect_end();
  return file;
}

void import_versions(Call& call, Keys& keys) {
  const Path file = take_key_file(call);
  std::vector<MasterKey> versions;
  const bool found =
      read_sealed_file(call.home().files(), file, kExportFormat, "Export it again.", [&](ByteReader& body) {
        const Bytes name = body.read_string("the key's name");
        if (keys.name != kUsualMasterKey && keys.name != name)
          throw mistake(fmt::format("that file has the key {}, and trails ask for a key by its name", printable(name)));
        keys.name = name;
        while (!body.done()) versions.push_back({keys.name, std::string{body.take(kCipherKeyBytes, "a key")}});
      });
  if (!found) throw_system_error(ENOENT, "open", file.string());
  std::vector<MasterKey>& own = keys.contents.keys;
  // A home that has a key of its own by that name goes on writing with it.
  const auto current = std::ranges::find(own.rbegin(), own.rend(), keys.name, &MasterKey::name);
  const bool follows = current == own.rend() || std::ranges::count(versions, current->secret, &MasterKey::secret) != 0;
  std::erase_if(versions,
                [&](const MasterKey& key) { return std::ranges::count(own, key.secret, &MasterKey::secret) != 0; });
  own.insert(follows ? own.end() : own.begin(), versions.begin(), versions.end());
  keys.save(call, fmt::format("has got {} more version(s){}. Remove the file", versions.size(),
                              follows ? "" : ", for reading only"));
}

}  // namespace

void add_master_key(Call& call) {
  Keys keys{call};
  if (call.in.accept("FILE")) return import_versions(call, keys);
  call.in.expect_end();
  if (keys.exists())
    throw mistake(fmt::format("master key {} exists already", keys.name), "RENEW MASTERKEY gives it a new version.");
  keys.contents.keys.push_back({keys.name, random_bytes(kCipherKeyBytes)});
  keys.save(call, "added. Keep a copy of the credential store and its key: without them nothing encrypted can be read");
}

void renew_master_key(Call& call) {
  Keys keys{call};
  call.in.expect_end();
  keys.must_exist();
  keys.contents.keys.push_back({keys.name, random_bytes(kCipherKeyBytes)});
  keys.save(call, fmt::format("has the new version {:016x}. Writers take it with their next trail file or start, so "
                              "export it to other homes now",
                              keys.contents.keys.back().id()));
}

void export_master_key(Call& call) {
  const Keys keys{call};
  call.in.expect("FILE");
  const Path file = take_key_file(call);
  keys.must_exist();
  if (call.home().files().exists(file))
    throw mistake(file.string() + " exists already", "Remove it, or use another name.");
  ByteBuffer body;
  body.put_string(keys.name);
  for (const MasterKey& key : keys.contents.keys) body.append(key.name == keys.name ? key.secret : "");
  call.home().files().replace_durably(file, seal(kExportFormat, body.view()), OpenMode::kReplaceSecret);
  call.record(
      fmt::format("Master key {} is in {}, unprotected. Take it to the other home by a safe way, and remove it.",
                  keys.name, file.string()));
}

void info_master_keys(Call& call) {
  call.in.expect_end();
  const CredentialStore store{call.home()};
  const std::vector<MasterKey> keys = store.exists() ? store.read().keys : std::vector<MasterKey>{};
  call.answer.begin_list("keys");
  if (keys.empty()) call.answer.say("There is no master key.");
  for (auto key = keys.begin(); key != keys.end(); ++key) {
    const bool is_current = std::ranges::count(key, keys.end(), key->name, &MasterKey::name) == 1;
    const std::string version = fmt::format("{:016x}", key->id());
    call.answer.add("keys", Answer{}
                                .say(fmt::format("{}, version {}{}", key->name, version, is_current ? ", current" : ""))
                                .set("name", key->name)
                                .set("version", version)
                                .set("current", is_current));
  }
}

void delete_master_key(Call& call) {
  Keys keys{call};
  call.in.expect("VERSION");
  const std::string version = to_lower(call.in.word("a version"));
  call.in.expect_end();
  if (std::erase_if(keys.contents.keys, [&](const MasterKey& key) {
        return key.name == keys.name && fmt::format("{:016x}", key.id()) == version;
      }) == 0)
    throw mistake(fmt::format("master key {} has no version {}", keys.name, version), "See INFO MASTERKEY.");
  call.confirm("Delete it? What it has encrypted can then never be read.");
  keys.save(call, "has lost version " + version);
}

}  // namespace redogate::admin

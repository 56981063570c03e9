#include "common/daemon/credential_store.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "common/base/error.h"
#include "common/base/sealed.h"
#include "common/daemon/site_settings.h"

namespace redogate {
namespace {

constexpr SealedFormat kStoreFormat{.magic = "RGCREDEN", .version = 1, .name = "credential store"};
constexpr SealedFormat kKeyFormat{.magic = "RGSECRET", .version = 1, .name = "key file"};
constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kNonceBytes = 12;
constexpr int kTagBytes = 16;

unsigned char* raw(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(raw(bytes), static_cast<int>(count)) != 1)
    throw Error{Code::kInternal, "OpenSSL has no randomness", ""};
  return bytes;
}

struct Envelope {
  std::string nonce;
  std::string tag;
  std::string content;
};

// In place, either way. False if the tag does not fit: the key is another, or the content was changed.
bool apply_cipher(bool encrypt, std::string key, Envelope& envelope) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner{EVP_CIPHER_CTX_new(),
                                                                              &EVP_CIPHER_CTX_free};
  EVP_CIPHER_CTX* cipher = owner.get();
  unsigned char* content = raw(envelope.content);
  int size = 0;
  return cipher != nullptr &&
         EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nullptr, raw(key), raw(envelope.nonce), encrypt ? 1 : 0) == 1 &&
         EVP_CipherUpdate(cipher, content, &size, content, static_cast<int>(envelope.content.size())) == 1 &&
         (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, kTagBytes, raw(envelope.tag)) == 1) &&
         EVP_CipherFinal_ex(cipher, content, &size) == 1 &&
         (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, kTagBytes, raw(envelope.tag)) == 1);
}

void look_up(const Home& home, const CredentialAlias& alias, postgres::Login& login) {
  const CredentialStore::Entries entries = CredentialStore{home}.read();
  const auto found = entries.find(alias);
  if (found == entries.end()) {
    throw Error{Code::kCredentials,
                fmt::format("the credential store has no alias {} in domain {}", alias.name, alias.domain),
                fmt::format("Run ALTER CREDENTIALSTORE ADD USER name ALIAS {} in rgsci.", alias.name)};
  }
  login.user = found->second.user;
  login.password = found->second.password;
}

}  // namespace

CredentialStore::CredentialStore(const Home& home)
    : files_{home.files()},
      file_{home.root() / "dircrd" / "credentials"},
      key_file_{home.resolve(read_site_settings(home).key_file)} {}

void CredentialStore::create() {
  files_.create_directories(file_.parent_path());
  if (!files_.exists(key_file_))
    files_.replace_durably(key_file_, seal(kKeyFormat, random_bytes(kKeyBytes)), OpenMode::kReplaceSecret);
  write({});
}

void CredentialStore::remove() { files_.remove(file_); }

std::string CredentialStore::read_key() const {
  constexpr std::string_view kNextStep = "Restore it. Without it the store must be deleted and filled again.";
  std::string key;
  if (!read_sealed_file(files_, key_file_, kKeyFormat, kNextStep,
                        [&](ByteReader& body) { key = body.take(kKeyBytes, "the key"); })) {
    throw Error{Code::kCredentials, fmt::format("the credential store's key {} is missing", key_file_.string()),
                kNextStep};
  }
  return key;
}

CredentialStore::Entries CredentialStore::read() const {
  Envelope envelope;
  const bool found = read_sealed_file(
      files_, file_, kStoreFormat, "Restore it, or delete it and fill it again.", [&](ByteReader& body) {
        envelope = {std::string{body.take(kNonceBytes, "the nonce")}, std::string{body.take(kTagBytes, "the tag")},
                    std::string{body.read_string("the entries")}};
      });
  if (!found) {
    throw Error{Code::kCredentials, fmt::format("there is no credential store {}", file_.string()),
                "Run ADD CREDENTIALSTORE in rgsci."};
  }
  if (!apply_cipher(false, read_key(), envelope)) {
    throw Error{Code::kCredentials,
                fmt::format("{} is not the key of credential store {}", key_file_.string(), file_.string()),
                "Restore the right key, or delete the store and fill it again."};
  }
  Entries entries;
  for (ByteReader reader{envelope.content}; !reader.done();) {
    const auto next = [&] { return std::string{reader.read_string("a credential")}; };
    Credential& credential = entries[CredentialAlias{next(), next()}];
    credential = {next(), next()};
  }
  return entries;
}

void CredentialStore::write(const Entries& entries) {
  ByteBuffer plain;
  for (const auto& [alias, credential] : entries) {
    for (const std::string* part : {&alias.name, &alias.domain, &credential.user, &credential.password})
      plain.put_string(*part);
  }
  Envelope envelope{random_bytes(kNonceBytes), std::string(kTagBytes, '\0'), std::string{plain.view()}};
  if (!apply_cipher(true, read_key(), envelope))
    throw Error{Code::kInternal, "OpenSSL cannot encrypt with AES-256-GCM", ""};
  ByteBuffer body;
  body.append(envelope.nonce);
  body.append(envelope.tag);
  body.put_string(envelope.content);
  files_.replace_durably(file_, seal(kStoreFormat, body.view()), OpenMode::kReplaceSecret);
}

postgres::Login resolve_login(const Home& home, const DatabaseSettings& database) {
  postgres::Login login = database.login;
  if (database.alias) look_up(home, *database.alias, login);
  // With a database named elsewhere, an @ is part of the user's name, as some hosted servers have it.
  if (const std::size_t at = login.user.find('@'); at != std::string::npos && login.database.empty()) {
    login.database = login.user.substr(at + 1);
    login.user.resize(at);
  }
  return login;
}

}  // namespace redogate

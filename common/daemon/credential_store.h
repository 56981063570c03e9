// The users and passwords behind USERIDALIAS, and the master keys, in dircrd/credentials, encrypted with AES-256-GCM.
#pragma once

#include <map>

#include "common/base/cipher.h"
#include "common/daemon/home.h"

namespace redogate {

struct Credential {
  std::string user;  // As user@database it also says where to connect.
  std::string password;
};

class CredentialStore {
 public:
  using Entries = std::map<CredentialAlias, Credential>;
  struct Contents {
    Entries entries;
    std::vector<MasterKey> keys;  // Oldest first.
  };

  explicit CredentialStore(const Home& home);

  const Path& file() const { return file_; }
  const Path& key_file() const { return key_file_; }
  bool exists() const { return files_.exists(file_); }
  void create();  // With a new key, unless there is one.
  void remove();

  Contents read() const;
  void write(const Contents& contents);

 private:
  std::string read_key() const;

  FileSystem& files_;
  Path file_;
  Path key_file_;
};

void use_master_keys_of(const Home& home);

// The login with what its alias stands for filled in.
postgres::Login resolve_login(const Home& home, const DatabaseSettings& database);

}  // namespace redogate

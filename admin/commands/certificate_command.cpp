// ADD CERTIFICATES: an authority of the home's own, and a certificate for each end of a pump.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "admin/commands/commands.h"
#include "common/base/random_id.h"
#include "common/base/text.h"
#include "common/daemon/site_settings.h"
#include "common/params/settings_file.h"

namespace redogate::admin {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Memory = std::unique_ptr<BIO, decltype(&BIO_free)>;

constexpr long kSecondsOfDay = 86'400;
constexpr std::uint64_t kDaysOfAuthority = 7300;

struct Pair {
  Key key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), &EVP_PKEY_free};
  Certificate certificate{X509_new(), &X509_free};
};

void check(bool succeeded) {
  if (!succeeded) throw Error{Code::kInternal, "OpenSSL cannot make a certificate", ""};
}

bool is_address(const std::string& host) {
  in6_addr parsed{};
  return ::inet_pton(AF_INET, host.c_str(), &parsed) == 1 || ::inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

// With no authority it is one.
Pair issue(const std::string& name, std::uint64_t days, const Pair* authority) {
  Pair made;
  X509* own = made.certificate.get();
  const Pair& issuer = authority != nullptr ? *authority : made;
  const std::string common_name = name.substr(0, 64);
  check(made.key && own != nullptr && X509_set_version(own, X509_VERSION_3) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(own), random_id()) == 1 &&
        X509_gmtime_adj(X509_getm_notBefore(own), -kSecondsOfDay) != nullptr &&
        X509_gmtime_adj(X509_getm_notAfter(own), static_cast<long>(days) * kSecondsOfDay) != nullptr &&
        X509_set_pubkey(own, made.key.get()) == 1 &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(own), "CN", MBSTRING_ASC,
                                   reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1, 0) == 1 &&
        X509_set_issuer_name(own, X509_get_subject_name(issuer.certificate.get())) == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer.certificate.get(), own, nullptr, nullptr, 0);
  const auto extend = [&](int kind, const std::string& value) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension{
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()), &X509_EXTENSION_free};
    check(extension && X509_add_ext(own, extension.get(), -1) == 1);
  };
  extend(NID_basic_constraints, authority != nullptr ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0");
  extend(NID_key_usage, authority != nullptr ? "critical,digitalSignature" : "critical,keyCertSign");
  extend(NID_subject_key_identifier, "hash");
  if (authority != nullptr) {
    extend(NID_authority_key_identifier, "keyid");
    extend(NID_ext_key_usage, "serverAuth,clientAuth");
    extend(NID_subject_alt_name, (is_address(name) ? "IP:" : "DNS:") + name);
  }
  check(X509_sign(own, issuer.key.get(), EVP_sha256()) > 0);
  return made;
}

void write_pem(FileSystem& files, const Path& file, OpenMode mode, const std::function<int(BIO*)>& print) {
  const Memory memory{BIO_new(BIO_s_mem()), &BIO_free};
  check(memory && print(memory.get()) == 1);
  char* text = nullptr;
  const auto size = static_cast<std::size_t>(BIO_ctrl(memory.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&text)));
  files.create_directories(file.parent_path());
  files.replace_durably(file, {text, size}, mode);
}

void write_certificate(FileSystem& files, const Path& file, const Pair& pair) {
  write_pem(files, file, OpenMode::kReplace, [&](BIO* to) { return PEM_write_bio_X509(to, pair.certificate.get()); });
}

void write_pair(FileSystem& files, const Path& certificate, const Path& key, const Pair& pair) {
  write_pem(files, key, OpenMode::kReplaceSecret, [&](BIO* to) {
    return PEM_write_bio_PrivateKey(to, pair.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  write_certificate(files, certificate, pair);
}

Pair authority_in(FileSystem& files, const Path& certificate) {
  const Path key = Path{certificate}.replace_extension("key");
  params::refuse_broken_link(certificate);  // Or a new authority would take its place.
  if (!files.exists(certificate)) {
    Pair made = issue(fmt::format("Redogate authority {:016x}", random_id()), kDaysOfAuthority, nullptr);
    write_pair(files, certificate, key, made);
    return made;
  }
  const std::string text = files.read_whole(key, kMiB).value_or("") + files.read_whole(certificate, kMiB).value_or("");
  const auto reading = [&] { return Memory{BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), &BIO_free}; };
  std::string no_password;
  Pair found{{PEM_read_bio_PrivateKey(reading().get(), nullptr, nullptr, no_password.data()), &EVP_PKEY_free},
             {PEM_read_bio_X509(reading().get(), nullptr, nullptr, nullptr), &X509_free}};
  if (!found.key || !found.certificate || X509_check_private_key(found.certificate.get(), found.key.get()) != 1)
    throw mistake(fmt::format("this home trusts the authority {}, and does not have its key {}", certificate.string(),
                              key.string()),
                  "Run this in the home that made it.");
  return found;
}

}  // namespace

void add_certificates(Call& call) {
  std::vector<std::string> hosts;
  std::uint64_t days = 1825;
  while (!call.in.at_end() || hosts.size() < 2) {
    if (to_upper(params::Scanner{call.in}.word("a host's name")) == "DAYS" && call.in.accept("DAYS")) {
      days = call.in.number("DAYS", 1, kDaysOfAuthority);
      continue;
    }
    const std::string& host = hosts.emplace_back(to_lower(call.in.word("a host's name")));
    const auto is_in_name = [](char c) { return is_word_character(c) || c == '.' || c == '-'; };
    if (!is_address(host) &&
        (host.empty() || host.size() > 253 || host.front() == '.' || !std::ranges::all_of(host, is_in_name)))
      throw mistake(fmt::format("{} is no host name or address", printable(host)));
  }
  const Home& home = call.home();
  const SiteSettings site = read_site_settings(home);
  const Path trusted = home.resolve(site.tls_authority);
  const Pair authority = authority_in(home.files(), trusted);
  write_pair(home.files(), home.resolve(site.tls_certificate), home.resolve(site.tls_key),
             issue(hosts.front(), days, &authority));
  call.record(fmt::format("This home has a certificate for {}, for {} days.", hosts.front(), days));
  call.answer.begin_list("folders");
  for (const std::string& host : std::span{hosts}.subspan(1)) {
    const Path folder = trusted.parent_path() / "for" / host;
    write_pair(home.files(), folder / "own.crt", folder / "own.key", issue(host, days, &authority));
    write_certificate(home.files(), folder / "ca.crt", authority);
    call.answer.say(fmt::format("Move the three files in {} to dircrd/tls in the home on {}.", folder.string(), host))
        .add_value("folders", folder.string());
  }
}

}  // namespace redogate::admin

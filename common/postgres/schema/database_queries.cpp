#include <fmt/core.h>

#include "common/postgres/schema/catalog_queries.h"

namespace redogate::postgres {
namespace {

CatalogQuery schemas() {
  return {.id = catalog::kSchema,
          .rows = "pg_namespace",
          .kind = "'SCHEMA'",
          .schema = "o.oid",
          .create = "''",  // Written later, with its name kept apart.
          .owner = "o.nspowner",
          .acl = "coalesce(o.nspacl, acldefault('n', o.nspowner))"};
}

// The target installs its own default version.
CatalogQuery extensions() {
  return {.id = catalog::kExtension,
          .rows = "pg_extension",
          .kind = "'EXTENSION'",
          .name = "o.extname",
          .create = "format('CREATE EXTENSION %I WITH SCHEMA %s', o.extname, o.extnamespace::regnamespace)"};
}

CatalogQuery languages() {
  return {
      .id = catalog::kLanguage,
      .rows = "pg_language",
      .kind = "'LANGUAGE'",
      .name = "o.lanname",
      .create =
          R"(concat('CREATE OR REPLACE ', CASE WHEN o.lanpltrusted THEN 'TRUSTED ' END, 'LANGUAGE ', quote_ident(o.lanname),
              ' HANDLER ', o.lanplcallfoid::regproc, ' INLINE ' || nullif(o.laninline, 0)::regproc,
              ' VALIDATOR ' || nullif(o.lanvalidator, 0)::regproc))",
      .owner = "o.lanowner",
      .acl = "coalesce(o.lanacl, acldefault('l', o.lanowner))"};
}

CatalogQuery access_methods() {
  return {.id = catalog::kAccessMethod,
          .rows = "pg_am",
          .kind = "'ACCESS METHOD'",
          .name = "o.amname",
          .create =
              "format('CREATE ACCESS METHOD %I TYPE %s HANDLER %s', o.amname, "
              "CASE o.amtype WHEN 'i' THEN 'INDEX' ELSE 'TABLE' END, o.amhandler)"};
}

CatalogQuery event_triggers() {
  return {.id = catalog::kEventTrigger,
          .rows = "pg_event_trigger",
          .kind = "'EVENT TRIGGER'",
          .name = "o.evtname",
          .create = R"(format('CREATE EVENT TRIGGER %I ON %I%s EXECUTE FUNCTION %s()', o.evtname, o.evtevent,
              (SELECT ' WHEN TAG IN (' || string_agg(quote_literal(tag), ', ') || ')' FROM unnest(o.evttags) tag), o.evtfoid::regproc))",
          .owner = "o.evtowner",
          .phase = "2",
          .properties = {property_if(
              "o.evtenabled <> 'O'", "firing", "'ALTER EVENT TRIGGER ' || quote_ident(o.evtname)",
              "CASE o.evtenabled WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' ELSE ' ENABLE ALWAYS' END",
              "' ENABLE'")}};
}

CatalogQuery default_privileges() {
  return {.id = catalog::kDefaultPrivileges,
          .rows = "pg_default_acl",
          .kind = "'DEFAULT PRIVILEGES'",
          .schema = "o.defaclnamespace",
          .name = "pg_get_userbyid(o.defaclrole)",
          .arguments = "o.defaclobjtype::text",
          .create = "''",
          .owner = "o.defaclrole",
          .acl = "o.defaclacl",
          .phase = "2"};
}

CatalogQuery text_search_parsers() {
  return {.id = catalog::kTextSearchParser,
          .rows = "pg_ts_parser",
          .kind = "'TEXT SEARCH PARSER'",
          .schema = "o.prsnamespace",
          .name = "o.prsname",
          .create =
              fmt::format("concat('CREATE TEXT SEARCH PARSER ', q, ' (START = ', o.prsstart, {}, {}, {}, {}, ')')",
                          function_setting("GETTOKEN", "o.prstoken"), function_setting("END", "o.prsend"),
                          function_setting("LEXTYPES", "o.prslextype"), function_setting("HEADLINE", "o.prsheadline"))};
}

CatalogQuery text_search_templates() {
  return {.id = catalog::kTextSearchTemplate,
          .rows = "pg_ts_template",
          .kind = "'TEXT SEARCH TEMPLATE'",
          .schema = "o.tmplnamespace",
          .name = "o.tmplname",
          .create = fmt::format("concat('CREATE TEXT SEARCH TEMPLATE ', q, ' (LEXIZE = ', o.tmpllexize, {}, ')')",
                                function_setting("INIT", "o.tmplinit"))};
}

CatalogQuery text_search_dictionaries() {
  return {.id = catalog::kTextSearchDictionary,
          .rows = "pg_ts_dict",
          .kind = "'TEXT SEARCH DICTIONARY'",
          .schema = "o.dictnamespace",
          .name = "o.dictname",
          .create = fmt::format(
              "concat('CREATE TEXT SEARCH DICTIONARY ', q, ' (TEMPLATE = ', {}, ', ' || o.dictinitoption, ')')",
              name_in("pg_ts_template", "tmpl", "o.dicttemplate")),
          .owner = "o.dictowner",
          // The server keeps them as a list in SQL, of names and constants. A name by itself removes its option.
          .properties = {R"sql(
            SELECT 'option ' || part[1], format('ALTER TEXT SEARCH DICTIONARY %s (%s = %s)', q, part[1], part[2]),
                   format('ALTER TEXT SEARCH DICTIONARY %s (%s)', q, part[1]), ''
            FROM regexp_matches(o.dictinitoption, '((?:"[^"]*")+|\w+) = (E?(?:''[^'']*'')+|[^,]+)', 'g') part)sql"}};
}

CatalogQuery text_search_configurations() {
  return {.id = catalog::kTextSearchConfiguration,
          .rows = "pg_ts_config",
          .kind = "'TEXT SEARCH CONFIGURATION'",
          .schema = "o.cfgnamespace",
          .name = "o.cfgname",
          .create = fmt::format("format('CREATE TEXT SEARCH CONFIGURATION %s (PARSER = %s)', q, {})",
                                name_in("pg_ts_parser", "prs", "o.cfgparser")),
          .owner = "o.cfgowner",
          .properties = {R"(
            SELECT 'mapping for ' || alias, format('ALTER TEXT SEARCH CONFIGURATION %s ALTER MAPPING FOR %I WITH %s', q, alias,
                                                   string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno)),
                   format('ALTER TEXT SEARCH CONFIGURATION %s DROP MAPPING FOR %I', q, alias), ''
            FROM pg_ts_config_map JOIN ts_token_type(o.cfgparser) ON tokid = maptokentype WHERE mapcfg = o.oid GROUP BY alias)"}};
}

CatalogQuery foreign_data_wrappers() {
  const std::string alter = "'ALTER FOREIGN DATA WRAPPER ' || quote_ident(o.fdwname)";
  return {.id = catalog::kForeignDataWrapper,
          .rows = "pg_foreign_data_wrapper",
          .kind = "'FOREIGN DATA WRAPPER'",
          .name = "o.fdwname",
          .create = "'CREATE FOREIGN DATA WRAPPER ' || quote_ident(o.fdwname) || " + options_clause("o.fdwoptions"),
          .owner = "o.fdwowner",
          .acl = "coalesce(o.fdwacl, acldefault('F', o.fdwowner))",
          .properties = {property_if("o.fdwhandler <> 0", "handler", alter, "' HANDLER ' || o.fdwhandler::regproc",
                                     "' NO HANDLER'"),
                         property_if("o.fdwvalidator <> 0", "validator", alter,
                                     "' VALIDATOR ' || o.fdwvalidator::regproc", "' NO VALIDATOR'"),
                         option_properties("o.fdwoptions", alter)}};
}

CatalogQuery foreign_servers() {
  const std::string alter = "'ALTER SERVER ' || quote_ident(o.srvname)";
  return {
      .id = catalog::kForeignServer,
      .rows = "pg_foreign_server",
      .kind = "'SERVER'",
      .name = "o.srvname",
      .create =
          R"(concat('CREATE SERVER ', quote_ident(o.srvname), ' TYPE ' || quote_literal(o.srvtype), ' FOREIGN DATA WRAPPER ',
              (SELECT quote_ident(fdwname) FROM pg_foreign_data_wrapper WHERE oid = o.srvfdw)) || )" +
          options_clause("o.srvoptions"),
      .owner = "o.srvowner",
      .acl = "coalesce(o.srvacl, acldefault('S', o.srvowner))",
      .properties = {property_if("o.srvversion IS NOT NULL", "version", alter,
                                 "' VERSION ' || quote_literal(o.srvversion)", "' VERSION NULL'"),
                     option_properties("o.srvoptions", alter)}};
}

// Each wrapper has its own names for secrets, so only the options that are known to be none leave the server.
CatalogQuery user_mappings() {
  const std::string is_plain = "lower(split_part(option, '=', 1)) IN ('user', 'username', 'password_required')";
  const std::string options =
      "nullif(ARRAY(SELECT option FROM unnest(o.umoptions) option WHERE " + is_plain + "), '{}')";
  const std::string mapping =
      "format('USER MAPPING FOR %s SERVER %I', CASE o.umuser WHEN 0 THEN 'PUBLIC' ELSE quote_ident(o.usename) END, "
      "o.srvname)";
  return {.id = catalog::kUserMapping,
          .rows = "(SELECT umid AS oid, * FROM pg_user_mappings)",
          .kind = "'USER MAPPING'",
          .name = "CASE o.umuser WHEN 0 THEN '' ELSE o.usename END",
          .arguments = "quote_ident(o.srvname)",
          .create = "'CREATE ' || " + mapping + " || " + options_clause(options),
          .roles = "CASE WHEN o.umuser <> 0 THEN quote_ident(o.usename) END",
          .version = "0",
          .omitted = fmt::format(R"(CASE WHEN o.umoptions IS NULL AND current_setting('is_superuser') = 'off'
              THEN 'any options that it has, which only a superuser sees'
              ELSE (SELECT 'what may be secret: ' || string_agg(split_part(option, '=', 1), ', ')
                    FROM unnest(o.umoptions) option WHERE NOT {}) END)",
                                 is_plain),
          .properties = {option_properties(options, "'ALTER ' || " + mapping)}};
}

}  // namespace

std::vector<CatalogQuery> database_queries() {
  return {schemas(),
          extensions(),
          languages(),
          access_methods(),
          event_triggers(),
          default_privileges(),
          text_search_parsers(),
          text_search_templates(),
          text_search_dictionaries(),
          text_search_configurations(),
          foreign_data_wrappers(),
          foreign_servers(),
          user_mappings()};
}

}  // namespace redogate::postgres

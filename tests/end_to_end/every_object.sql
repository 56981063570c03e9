-- An object of every kind, with the properties and the circles that make a schema hard to copy.
DO $$ BEGIN CREATE ROLE keeper; CREATE ROLE "Night Clerk"; CREATE ROLE guest; EXCEPTION WHEN duplicate_object THEN END $$;
CREATE SCHEMA shop AUTHORIZATION keeper;
CREATE SCHEMA "Odd ""one""";
COMMENT ON SCHEMA shop IS 'It''s a \ shop';
GRANT USAGE ON SCHEMA shop TO "Night Clerk", guest;
CREATE EXTENSION citext SCHEMA "Odd ""one""";
CREATE EXTENSION btree_gist;
CREATE COLLATION shop.bytes (locale = 'C');
CREATE CONVERSION shop.widen FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE TYPE shop.mood AS ENUM ('a FOREIGN KEY (b)', 'shop.item');
CREATE TYPE shop.spot AS (x int, label text COLLATE shop.bytes);
COMMENT ON COLUMN shop.spot.x IS 'east';
CREATE TYPE shop.span AS RANGE (subtype = float8, subtype_diff = float8mi, multirange_type_name = shop.spans);
CREATE TYPE shop.promised;
CREATE TYPE shop.word;
CREATE FUNCTION shop.word_in(cstring) RETURNS shop.word LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION shop.word_out(shop.word) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE shop.word (input = shop.word_in, output = shop.word_out, like = text, default = 'none');
CREATE CAST (shop.word AS text) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE DOMAIN shop.price numeric(8, 2) NOT NULL CONSTRAINT positive CHECK (VALUE > 0);
CREATE FUNCTION shop.usual() RETURNS shop.price IMMUTABLE RETURN 1;
ALTER DOMAIN shop.price SET DEFAULT shop.usual();
COMMENT ON CONSTRAINT positive ON DOMAIN shop.price IS 'no gifts';
CREATE FUNCTION shop.near(int, int) RETURNS bool IMMUTABLE RETURN abs($1) = abs($2);
CREATE FUNCTION shop.far(int, int) RETURNS bool IMMUTABLE RETURN abs($1) <> abs($2);
CREATE FUNCTION shop.hash(int) RETURNS int IMMUTABLE RETURN abs($1);
CREATE OPERATOR shop.~= (function = shop.near, leftarg = int, rightarg = int, commutator = OPERATOR(shop.~=),
                         negator = OPERATOR(shop.!~=), restrict = eqsel, hashes);
CREATE OPERATOR shop.!~= (function = shop.far, leftarg = int, rightarg = int, negator = OPERATOR(shop.~=));
CREATE OPERATOR shop.@ (function = shop.hash, rightarg = int);
CREATE OPERATOR CLASS shop.by_size FOR TYPE int USING hash AS OPERATOR 1 shop.~=, FUNCTION 1 shop.hash(int);
ALTER OPERATOR FAMILY shop.by_size USING hash ADD OPERATOR 1 = (int8, int8), FUNCTION 1 hashint8(int8);
CREATE AGGREGATE shop.total(int) (sfunc = int4pl, stype = int, initcond = '0', msfunc = int4pl, minvfunc = int4mi,
                                  mstype = int, parallel = safe);
CREATE AGGREGATE shop.tally(*) (sfunc = int8inc, stype = int8, initcond = '0');
CREATE AGGREGATE shop.middle(float8 ORDER BY anyelement) (sfunc = ordered_set_transition, stype = internal,
                                                          finalfunc = percentile_disc_final, finalfunc_extra);
COMMENT ON AGGREGATE shop.tally(*) IS 'counts';
CREATE TRUSTED LANGUAGE dialect HANDLER plpgsql_call_handler INLINE plpgsql_inline_handler;
REVOKE USAGE ON LANGUAGE dialect FROM PUBLIC;
CREATE TRANSFORM FOR int LANGUAGE dialect (FROM SQL WITH FUNCTION prsd_lextype(internal), TO SQL WITH FUNCTION int4recv(internal));
CREATE ACCESS METHOD other_tree TYPE INDEX HANDLER bthandler;
CREATE TEXT SEARCH PARSER shop.parser (start = prsd_start, gettoken = prsd_nexttoken, end = prsd_end, lextypes = prsd_lextype);
CREATE TEXT SEARCH TEMPLATE shop.plain (init = dsimple_init, lexize = dsimple_lexize);
CREATE TEXT SEARCH DICTIONARY shop.words (template = shop.plain, stopwords = english, accept = false);
CREATE TEXT SEARCH CONFIGURATION shop.search (parser = shop.parser);
ALTER TEXT SEARCH CONFIGURATION shop.search ADD MAPPING FOR asciiword, word WITH shop.words, simple;
CREATE FOREIGN DATA WRAPPER afar OPTIONS (speed 'low');
CREATE SERVER depot TYPE 'shed' VERSION '2' FOREIGN DATA WRAPPER afar OPTIONS (place 'north');
GRANT USAGE ON FOREIGN SERVER depot TO guest;
CREATE USER MAPPING FOR guest SERVER depot OPTIONS (user 'visitor');
CREATE FOREIGN TABLE shop.stock (id int OPTIONS (called 'no') NOT NULL, n int DEFAULT 0) SERVER depot OPTIONS (shelf '1');

CREATE SEQUENCE shop.numbers AS int START 100 INCREMENT 5 CYCLE;
CREATE TABLE shop.item (
  id int GENERATED ALWAYS AS IDENTITY (START 10) PRIMARY KEY WITH (fillfactor = 70), serial serial, gone int,
  number int DEFAULT nextval('shop.numbers') CONSTRAINT needs_number NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED,
  name "Odd ""one""".citext, note text COLLATE shop.bytes CHECK (note <> 'shop.item'), price shop.price, prices shop.price[],
  mood shop.mood DEFAULT 'shop.item', size int GENERATED ALWAYS AS (shop.hash(number)) STORED, during shop.span,
  EXCLUDE USING gist (serial WITH =, during WITH &&)) WITH (fillfactor = 80, toast.autovacuum_enabled = false);
ALTER TABLE shop.item DROP gone, ALTER note SET STORAGE EXTERNAL, ALTER note SET COMPRESSION pglz, ALTER price SET STATISTICS 7,
  ALTER mood SET (n_distinct = 2), CLUSTER ON item_pkey, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO keeper;
INSERT INTO shop.item (name, note) VALUES ('Nail', ''), ('Saw', 'sharp');
ALTER TABLE shop.item ADD CONSTRAINT noted CHECK (note <> '') NOT VALID;
ALTER TYPE shop.mood OWNER TO keeper;
CREATE UNIQUE INDEX by_serial ON shop.item (serial);
ALTER TABLE shop.item REPLICA IDENTITY USING INDEX by_serial;
CREATE INDEX by_size ON shop.item USING hash (number shop.by_size);
CREATE INDEX by_words ON shop.item (to_tsvector('shop.search', note)) WHERE mood IN ('shop.item');
ALTER INDEX shop.by_words ALTER 1 SET STATISTICS 5;
ALTER INDEX shop.by_words DEPENDS ON EXTENSION btree_gist;
COMMENT ON INDEX shop.item_pkey IS 'the key';
COMMENT ON COLUMN shop.item.note IS 'free text';
CREATE STATISTICS shop.pairs (dependencies) ON mood, price FROM shop.item;
ALTER STATISTICS shop.pairs SET STATISTICS 9;
CREATE POLICY anyone ON shop.item USING (true);
CREATE POLICY cheap ON shop.item AS RESTRICTIVE FOR UPDATE TO guest, "Night Clerk" USING (price < 5) WITH CHECK (price < 9);
GRANT SELECT, UPDATE (note) ON shop.item TO "Night Clerk" WITH GRANT OPTION;
SET ROLE "Night Clerk";
GRANT SELECT (id), UPDATE (note) ON shop.item TO guest;
RESET ROLE;
REVOKE TRUNCATE ON shop.item FROM keeper;
GRANT USAGE ON SEQUENCE shop.item_id_seq TO guest;
REVOKE EXECUTE ON FUNCTION shop.far FROM PUBLIC;
REVOKE USAGE ON TYPE shop.spot FROM PUBLIC;

CREATE TABLE shop.sale (day int NOT NULL, item int REFERENCES shop.item, n int DEFAULT 1 CHECK (n > 0), PRIMARY KEY (day))
  PARTITION BY RANGE (day);
CREATE TABLE shop.early PARTITION OF shop.sale (item NOT NULL, n DEFAULT 2) FOR VALUES FROM (0) TO (10);
CREATE TABLE shop.late (n int CONSTRAINT sale_n_check CHECK (n > 0), item int, day int NOT NULL);
ALTER TABLE shop.sale ATTACH PARTITION shop.late FOR VALUES FROM (10) TO (20);
CREATE TABLE shop.later PARTITION OF shop.sale DEFAULT PARTITION BY HASH (day);
CREATE INDEX ON shop.sale (item);
INSERT INTO shop.sale VALUES (1, 10), (11, 11);
CREATE TABLE shop.refund (day int REFERENCES shop.sale ON DELETE CASCADE);
ALTER TABLE shop.refund REPLICA IDENTITY FULL;
CREATE TABLE shop.person (id int NOT NULL CHECK (id > 0), name text DEFAULT 'x');
CREATE TABLE shop.paid (pay int);
CREATE TABLE shop.clerk (desk int) INHERITS (shop.person, shop.paid);
ALTER TABLE shop.clerk ALTER name DROP DEFAULT, ALTER pay SET NOT NULL;
CREATE TABLE shop.place OF shop.spot (x NOT NULL);
CREATE UNLOGGED TABLE "Odd ""one"""."a.b" ("c d" int);

CREATE FUNCTION shop.refuse() RETURNS trigger LANGUAGE plpgsql SET search_path = '' AS $$ BEGIN RAISE 'shop.item'; END $$;
CREATE TRIGGER no_sales BEFORE INSERT ON shop.sale FOR EACH ROW WHEN (NEW.n > 0) EXECUTE FUNCTION shop.refuse();
ALTER TABLE shop.late DISABLE TRIGGER no_sales;
CREATE CONSTRAINT TRIGGER no_items AFTER DELETE ON shop.item DEFERRABLE FOR EACH ROW EXECUTE FUNCTION shop.refuse();
CREATE RULE keep AS ON DELETE TO shop.refund DO INSTEAD NOTHING;
ALTER TABLE shop.refund DISABLE RULE keep;
CREATE VIEW shop.by_key WITH (security_barrier) AS SELECT item.id, note, shop.total(n) FROM shop.item JOIN shop.sale ON sale.item = id GROUP BY id;
CREATE VIEW shop.circle AS SELECT 1 AS one;
CREATE FUNCTION shop.round() RETURNS SETOF shop.circle LANGUAGE sql AS 'SELECT 1';
CREATE OR REPLACE VIEW shop.circle AS SELECT one FROM shop.round();
ALTER VIEW shop.circle ALTER one SET DEFAULT 1;
CREATE MATERIALIZED VIEW shop.sums AS SELECT id, total FROM shop.by_key;
CREATE UNIQUE INDEX ON shop.sums (id);
CREATE MATERIALIZED VIEW shop.unfilled AS TABLE shop.sums WITH NO DATA;
CREATE PROCEDURE shop.clear(n int, OUT done bool) BEGIN ATOMIC DELETE FROM shop.person WHERE id = n; SELECT true; END;
ALTER PROCEDURE shop.clear OWNER TO keeper;
CREATE FUNCTION shop.watch() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER watch ON ddl_command_end WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION shop.watch();
ALTER EVENT TRIGGER watch DISABLE;
ALTER DEFAULT PRIVILEGES FOR ROLE keeper IN SCHEMA shop GRANT SELECT ON TABLES TO guest;
ALTER DEFAULT PRIVILEGES FOR ROLE keeper REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;

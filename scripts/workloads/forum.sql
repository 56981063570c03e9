-- A forum: random keys, jsonb, arrays, an enum, partitions, and partial and expression indexes. Transactions are small.
CREATE TYPE standing AS ENUM ('pending', 'shown', 'hidden');
CREATE TABLE reader (key uuid PRIMARY KEY, nick text NOT NULL, karma int NOT NULL, preferences jsonb NOT NULL);
CREATE UNIQUE INDEX ON reader (upper(nick));
CREATE TABLE post (key uuid PRIMARY KEY, board int NOT NULL, writer uuid NOT NULL REFERENCES reader,
                   standing standing NOT NULL, topics text[] NOT NULL, written_from inet, content text);
CREATE INDEX ON post (writer);
CREATE INDEX ON post (board) WHERE standing = 'pending';
CREATE TABLE activity (number bigint PRIMARY KEY, at timestamptz NOT NULL, what jsonb) PARTITION BY HASH (number);
SELECT format('CREATE TABLE activity_%s PARTITION OF activity FOR VALUES WITH (MODULUS 16, REMAINDER %1$s)', part)
FROM generate_series(0, 15) part \gexec

CREATE FUNCTION key_of(kind text, number bigint) RETURNS uuid IMMUTABLE RETURN md5(kind || number)::uuid;
INSERT INTO reader SELECT key_of('reader', number), 'reader' || number, 0,
                          jsonb_build_object('language', 'en', 'follows', ARRAY[number % 70, number % 90], 'digest', true)
FROM generate_series(0, 149999) number;
ANALYZE reader;

CREATE PROCEDURE run_workload(rounds int) LANGUAGE plpgsql AS $$
DECLARE
  somebody uuid;
BEGIN
  FOR round IN 1..rounds LOOP
    somebody := key_of('reader', round * 7919::bigint % 150000);
    INSERT INTO post VALUES (key_of('post', round), round % 90, somebody, 'pending', ARRAY['news', 'topic ' || round % 7],
                             '198.51.100.0'::inet + round % 200, repeat('Some words of a post. ', 1 + round % 25));
    INSERT INTO activity VALUES (2 * round, clock_timestamp(), jsonb_build_object('posted', round, 'by', somebody));
    COMMIT;
    UPDATE post SET standing = 'shown', topics = topics || 'read'::text WHERE key = key_of('post', round - round * 31 % 997 * round::bigint / 997);
    UPDATE reader SET karma = karma + 1 WHERE key = somebody;
    INSERT INTO activity VALUES (2 * round + 1, clock_timestamp(), jsonb_build_object('voted', ARRAY[round, 1]));
    COMMIT;
  END LOOP;
END $$;

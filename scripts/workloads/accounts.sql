-- Accounting as it comes from Oracle: 300 small tables with numeric keys, all under REPLICA IDENTITY FULL.
SELECT format('CREATE TABLE book_%s (entry numeric(15) PRIMARY KEY, account varchar(12) NOT NULL,
                                     balance numeric(16,2) NOT NULL CHECK (balance >= 0), booked timestamp, remark varchar(60));
               ALTER TABLE book_%1$s REPLICA IDENTITY FULL;
               CREATE INDEX ON book_%1$s (account);
               INSERT INTO book_%1$s SELECT entry, entry %% 97, entry, NULL, md5(entry::text) FROM generate_series(1, 2000) entry;
               ANALYZE book_%1$s', book)
FROM generate_series(0, 299) book \gexec

CREATE PROCEDURE run_workload(rounds int) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM setseed(0.1);
  FOR round IN 1..rounds LOOP
    EXECUTE format('INSERT INTO book_%s VALUES ($1, $1 %% 97, 0, localtimestamp, NULL)', round % 300) USING 2000 + round;
    FOR side IN 1..2 LOOP
      EXECUTE format('UPDATE book_%s SET balance = balance + 0.25, booked = localtimestamp WHERE entry = $1',
                     floor(random() * 300)) USING ceil(random() * 2000)::numeric;
    END LOOP;
    COMMIT;
  END LOOP;
END $$;

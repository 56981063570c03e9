-- A parcel service: composite and foreign keys, checks, and second unique indexes. Few rows change more than twice.
CREATE TABLE hub (code int PRIMARY KEY, handled bigint NOT NULL CHECK (handled >= 0));
CREATE TABLE sender (number int PRIMARY KEY, phone text NOT NULL UNIQUE, credit numeric(10,2) NOT NULL, address text);
CREATE TABLE parcel (number bigint PRIMARY KEY, barcode text NOT NULL UNIQUE, sender int NOT NULL REFERENCES sender,
                     grams int NOT NULL CHECK (grams > 0), delivered timestamptz);
CREATE INDEX ON parcel (sender);
CREATE TABLE leg (parcel bigint REFERENCES parcel, step smallint, hub int NOT NULL REFERENCES hub, scanned timestamptz,
                  PRIMARY KEY (parcel, step));
CREATE TABLE on_van (parcel bigint PRIMARY KEY REFERENCES parcel, van int NOT NULL);

INSERT INTO hub SELECT code, 0 FROM generate_series(1, 40) code;
INSERT INTO sender SELECT number, '+1555' || number, 500, lpad(number::text, 120, 'street ')
FROM generate_series(1, 150000) number;
ANALYZE hub, sender;

CREATE PROCEDURE run_workload(rounds int) LANGUAGE plpgsql AS $$
BEGIN
  FOR round IN 1..rounds LOOP
    INSERT INTO parcel VALUES (round, md5('parcel' || round), 1 + round * 7919::bigint % 150000, 1 + round % 9000, NULL);
    INSERT INTO leg SELECT round, step, 1 + (round + step) % 40 FROM generate_series(1, 2 + round % 3) step;
    INSERT INTO on_van VALUES (round, round % 300);
    UPDATE sender SET credit = credit - 4.95 WHERE number = 1 + round * 7919::bigint % 150000;
    COMMIT;
    UPDATE leg SET scanned = clock_timestamp() WHERE parcel = round - 9000;
    UPDATE parcel SET delivered = clock_timestamp() WHERE number = round - 9000;
    DELETE FROM on_van WHERE parcel = round - 9000;
    UPDATE hub SET handled = handled + 1 WHERE code = 1 + round % 40;
    COMMIT;
  END LOOP;
END $$;

-- Public IDs such as ord_ecj6thj3tt3ea, as the Rust crate id-types writes and reads them, for PostgreSQL.
--
-- Load this file as a role that may create a schema. It needs no extension. Loading it again keeps the secret and the grants.
--
--     GRANT USAGE ON SCHEMA public_ids TO support;
--     GRANT EXECUTE ON FUNCTION public_ids.hide, public_ids.reveal TO support;
--     SELECT * FROM orders WHERE id = public_ids.reveal('ord', 'ord_ecj6thj3tt3ea');
--
-- Every well-formed text reveals some number, so check that the caller may see that row.
--
-- Outside set_secret, never use a key in a statement that has a FROM: any caller can have its plan printed, with the values.

CREATE SCHEMA IF NOT EXISTS public_ids;

-- Sets or replaces the secret. Do not write it in a statement, which the server can log. Send it with COPY.
CREATE OR REPLACE FUNCTION public_ids.set_secret(secret bytea) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    extracted bytea;
    inner_pad bytea := decode(repeat('36', 64), 'hex');
    outer_pad bytea := decode(repeat('5c', 64), 'hex');
BEGIN
    IF secret IS NULL OR length(secret) < 16 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the secret for public IDs must have at least 16 bytes';
    END IF;
    -- The first step of HKDF-SHA256 is an HMAC with a key of zeros. Its result is the key of the second.
    extracted := sha256(outer_pad || sha256(inner_pad || secret));
    FOR place IN 0..31 LOOP
        inner_pad := set_byte(inner_pad, place, get_byte(inner_pad, place) # get_byte(extracted, place));
        outer_pad := set_byte(outer_pad, place, get_byte(outer_pad, place) # get_byte(extracted, place));
    END LOOP;
    INSERT INTO public_ids.keys VALUES (true, inner_pad, outer_pad)
        ON CONFLICT (is_only_row) DO UPDATE SET inner_key = excluded.inner_key, outer_key = excluded.outer_key;
END $$;

CREATE OR REPLACE FUNCTION public_ids.set_secret(secret text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM public_ids.set_secret(convert_to(secret, 'UTF8'));
END $$;

-- The second step of HKDF, and then the key schedule of Speck64/128. It runs with its caller's rights, so a grant on it gives nothing.
CREATE OR REPLACE FUNCTION public_ids.round_keys(prefix text) RETURNS bigint[]
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    mask CONSTANT bigint := 4294967295;
    inner_key bytea;
    outer_key bytea;
    key bit(128);
    words bigint[];
    word bigint;
    round_key bigint;
    round_keys bigint[];
BEGIN
    IF prefix COLLATE "C" !~ '^[a-z0-9]{1,16}$' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a prefix must be 1 to 16 of a-z and 0-9';
    END IF;
    SELECT keys.inner_key, keys.outer_key INTO inner_key, outer_key FROM public_ids.keys;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'no secret for public IDs is set; call public_ids.set_secret';
    END IF;
    key := ('x' || encode(sha256(outer_key || sha256(inner_key || convert_to('public id v1 ' || prefix || chr(1), 'UTF8'))), 'hex'))::bit(128);
    words := ARRAY[(key << 64)::bit(32)::bigint, (key << 32)::bit(32)::bigint, key::bit(32)::bigint];
    round_key := (key << 96)::bit(32)::bigint;
    round_keys := ARRAY[round_key];
    FOR step IN 0..25 LOOP
        word := words[step + 1];
        word := ((((word >> 8) | (word << 24)) + round_key) & mask) # step;
        round_key := (((round_key << 3) | (round_key >> 29)) & mask) # word;
        words := words || word;
        round_keys := round_keys || round_key;
    END LOOP;
    RETURN round_keys;
END $$;

-- The public ID of a number.
CREATE OR REPLACE FUNCTION public_ids.hide(prefix text, id bigint) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alphabet CONSTANT text := '0123456789abcdefghjkmnpqrstvwxyz';
    mask CONSTANT bigint := 4294967295;
    x bigint := (id >> 32) & mask;
    y bigint := id & mask;
    round_key bigint;
    block bigint;
    public_id text := prefix || '_';
BEGIN
    FOREACH round_key IN ARRAY public_ids.round_keys(prefix) LOOP
        x := ((((x >> 8) | (x << 24)) + y) & mask) # round_key;
        y := (((y << 3) | (y >> 29)) & mask) # x;
    END LOOP;
    block := (x << 32) | y;
    FOR place IN 1..13 LOOP
        public_id := public_id || substr(alphabet, ((block >> 59) & 31)::integer + 1, 1);
        block := block << 5;
    END LOOP;
    RETURN public_id;
END $$;

-- The number of a public ID. It ignores letter case and surrounding spaces. It is STABLE, so a look-up can use an index.
CREATE OR REPLACE FUNCTION public_ids.reveal(prefix text, public_id text) RETURNS bigint
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alphabet CONSTANT text COLLATE "C" := '0123456789abcdefghjkmnpqrstvwxyz';
    mask CONSTANT bigint := 4294967295;
    -- Rust's white space.
    space CONSTANT text := E'[\\t-\\r \\u0085\\u00a0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000]*';
    round_keys CONSTANT bigint[] := public_ids.round_keys(prefix);
    -- In the collation C, only ASCII changes its case. The last digit holds only four bits, so it is even.
    parts CONSTANT text[] COLLATE "C" := regexp_match(lower(public_id COLLATE "C"),
        '^' || space || '([a-z0-9]{1,16})_([0-9a-tv-z]{12}[02468acegjmoprtwy])' || space || '$');
    digits CONSTANT text COLLATE "C" := translate(parts[2], 'ilo', '110');
    block bigint := 0;
    x bigint;
    y bigint;
BEGIN
    IF parts IS NULL THEN
        RAISE invalid_text_representation USING MESSAGE =
            format('this is not a public ID; one is %s_ and 13 letters and digits, so check that it was copied whole', prefix);
    ELSIF parts[1] <> prefix COLLATE "C" THEN
        RAISE invalid_text_representation USING MESSAGE =
            format('this public ID is of another type: its prefix is %s, not %s', parts[1], prefix);
    END IF;
    FOR place IN 1..12 LOOP
        block := (block << 5) | (strpos(alphabet, substr(digits, place, 1)) - 1);
    END LOOP;
    block := (block << 4) | ((strpos(alphabet, right(digits, 1)) - 1) >> 1);
    x := (block >> 32) & mask;
    y := block & mask;
    FOR step IN REVERSE 27..1 LOOP
        y := (((x # y) >> 3) | ((x # y) << 29)) & mask;
        x := ((x # round_keys[step]) - y) & mask;
        x := ((x << 8) | (x >> 24)) & mask;
    END LOOP;
    RETURN (x << 32) | y;
END $$;

-- Takes back what PUBLIC and any default privileges were given, at the first load or after a restore without privileges.
DO $$
DECLARE
    grantee text;
BEGIN
    IF to_regclass('public_ids.keys') IS NULL THEN
        CREATE TABLE public_ids.keys (
            is_only_row boolean PRIMARY KEY CHECK (is_only_row),
            inner_key   bytea NOT NULL,
            outer_key   bytea NOT NULL
        );
        -- With no policy, this hides the row from pg_read_all_data too, and from a grant on all tables.
        ALTER TABLE public_ids.keys ENABLE ROW LEVEL SECURITY;
    ELSIF NOT EXISTS (SELECT FROM pg_proc WHERE pronamespace = 'public_ids'::regnamespace AND proacl IS NULL) THEN
        RETURN;
    END IF;
    FOR grantee IN SELECT 'PUBLIC' UNION SELECT quote_ident(role.rolname)
        FROM pg_default_acl, aclexplode(defaclacl) AS given, pg_roles AS role
        WHERE role.oid = given.grantee AND role.rolname <> current_user
    LOOP
        EXECUTE 'REVOKE ALL ON SCHEMA public_ids FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA public_ids FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON public_ids.keys FROM ' || grantee;
    END LOOP;
END $$;

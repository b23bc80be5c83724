"""Values are bound, and come back as they went in."""

from tests.sql.servers.support import everywhere, failure, only


@everywhere
async def test_values_are_bound_and_never_read_as_sql(db):
    hostile = "x' OR '1'='1'; DROP TABLE customers; -- \\ :name ? $1 %s"
    query = "SELECT name, ':no ? $1 100%' FROM customers WHERE name = :name -- :nor"
    assert await db.rows(query, {"name": hostile}) == []
    assert await db.rows(query, {"name": "O'Neil"}) == [["O'Neil", ":no ? $1 100%"]]
    assert await db.rows("SELECT concat(:a, :b) ;", {"a": hostile, "b": 1}) == [[f"{hostile}1"]]
    for marker in ("$1", "?"):
        assert await db.rows(f"SELECT name FROM customers WHERE id = {marker}", ["1"]) == [["Awa"]]
    assert await db.rows("SELECT :a AS a, :b AS b", {"a": 1, "b": 0.5}) == [[1, 0.5]]
    for falsy in (0, False):
        assert await db.rows("SELECT id FROM customers WHERE token = :t", {"t": falsy}) == []
    await failure(db.rows("SELECT id FROM customers WHERE id = :id", {"id": "1x"}), ":id does not")


@everywhere
async def test_lists_optional_values_and_limits(db):
    query = "SELECT id FROM customers WHERE id {} ORDER BY id"
    assert await db.rows(query.format("IN (:ids)"), {"ids": ["2", 5]}) == [[2]]
    assert await db.rows(query.format("IN (:ids)"), {"ids": [*range(2, 2000)]}) == [[2]]
    assert await db.rows(query.format("IN :ids"), {"ids": []}) == []
    assert await db.rows(query.format("NOT IN (:ids)"), {"ids": []}) == [[1], [2]]
    assert await db.rows(query.format("NOT IN (:ids)"), {"ids": [1]}) == [[2]]
    assert await db.rows(query.format("> :least"), {"least": "1.5"}) == [[2]]
    optional = "SELECT id FROM customers WHERE (:id IS NULL OR id = :id) ORDER BY id LIMIT :n"
    assert await db.rows(optional, {"id": None, "n": "1"}) == [[1]]
    assert await db.rows(optional, {"id": "2", "n": 5}) == [[2]]
    assert await db.rows("SELECT id FROM customers WHERE id * :by = 3", {"by": 1.5}) == [[2]]
    twice = "INSERT INTO customers (id, name) SELECT :x, :x FROM digits WHERE n = 99"
    assert (await db.step(twice, {"x": "7"}))["affected_rows"] == 0


@everywhere
async def test_a_forms_texts_fit_typed_columns(db):
    insert = "INSERT INTO orders (id, customer, total, day, paid) VALUES (:a, :b, :c, :d, :e)"
    big, exact = "9007199254740993", "12345678901234567890.0123456789"
    await db.step(insert, {"a": big, "b": " 1 ", "c": exact, "d": "2026-03-31", "e": "on"})
    await db.step(insert, {"a": 9007199254740992, "b": "", "c": exact[:-1], "d": "", "e": "No"})
    assert await db.rows("SELECT * FROM orders WHERE id = :id", {"id": big}) == [
        [big, 1, exact, "2026-03-31", True]
    ]
    assert await db.rows("SELECT * FROM orders o WHERE o.total IN (:t)", {"t": [exact[:-1]]}) == [
        ["9007199254740992", None, exact[:-1] + "0", None, False]
    ]
    await db.step("UPDATE orders SET total = total + :more WHERE paid", {"more": "0.0000000001"})
    assert await db.rows("SELECT total FROM orders WHERE paid") == [[exact[:-2] + "90"]]
    blank = dict.fromkeys("abcde") | {"a": 3}
    for wrong in ({"b": "1.5"}, {"c": "1,50"}, {"d": "01/02/26"}, {"e": "maybe"}):
        await failure(db.step(insert, blank | wrong), f":{next(iter(wrong))} does not fit")
    await failure(db.step(insert, blank | {"d": "2026-02-30"}), "The database said")
    await failure(db.rows("SELECT 1 FROM orders WHERE day = :d", {"d": "soon"}), "soon")
    await failure(db.step("UPDATE customers SET name = :n", {"n": "x" * 11}), "too long")


BOTH = {
    "decimal(38,10)": ["-1234567890123456789012345678.0000000100"],
    "bigint": [9007199254740991, "-9223372036854775808"],
    "double precision": [0.1, 1.7976931348623157e308],
    "date": ["0001-01-01"],
    "time(6)": ["23:59:59.000001", "24:00:00"],
    "text": ["", " é😀\\x00\r\n", None, "12"],
}
DOCUMENTS = [{"a": [1, None, 0.1], "é": {"b": True}}, [], "word", 5]
POSTGRES = BOTH | {
    "numeric": ["NaN", "0.10"],
    "real": [0.1, "NaN", "-Infinity"],
    "timestamp": ["2026-03-31T10:00:00.000001", "infinity", "0044-03-15 12:00:00 BC"],
    "timestamptz": ["2026-03-31T10:00:00+00:00"],
    "interval": ["P1Y2M3DT4H"],
    "bytea": ["\\x00ff", "\\x"],
    "jsonb": DOCUMENTS,
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "text[]": [["a,b", 'c"\\', "NULL", None, "", "{}"], []],
    "bigint[]": [[[1, None], ["9223372036854775807", 4]], "[0:0]={1}"],
    "numeric[]": [["1.10"]],
    "jsonb[]": [[{"a": "b"}, [1]]],
    "box[]": [["(1,1),(0,0)", "(2,2),(0,0)"]],
    "int4range": ["[1,5)"],
    "inet": ["10.0.0.0/8"],
    "bit(3)": ["101"],
    "mood[]": [["sad"]],
    "quantity": [5],
    "salaries": ["(Awa,9)"],
}
MYSQL = BOTH | {
    "bigint unsigned": ["18446744073709551615"],
    "float": [0.1, 16777216.0],
    "datetime(6)": ["2026-03-31T10:00:00.000001", "2026-03-31T00:00:00"],
    "time": ["-838:59:59", "00:00:00"],
    "year": [2026],
    "bit(64)": [5, "18446744073709551615"],
    "blob": ["\\x00ff", "\\x"],
    "enum('a','2')": ["2"],
}


@everywhere
async def test_each_type_comes_back_as_it_went_in(db):
    types = db.pick(POSTGRES, MYSQL)
    if db.server.provider == "postgres":
        await db.server.ask("CREATE TYPE mood AS ENUM ('sad')", "CREATE DOMAIN quantity AS int")
    elif db.server.name == "mysqld":
        types = types | {"json": DOCUMENTS}
    columns = {f"c{index}": type_ for index, type_ in enumerate(types)}
    await db.step(f"CREATE TABLE t (id int, {', '.join(map(' '.join, columns.items()))})")
    for place in range(4):
        row = {"id": place}
        row |= {name: types[type_][place % len(types[type_])] for name, type_ in columns.items()}
        await db.step(f"INSERT INTO t VALUES ({', '.join(f':{name}' for name in row)})", row)
        assert (await db.step("SELECT * FROM t WHERE id = :id", row))["rows"] == [row]


@everywhere
async def test_a_time_with_an_offset_keeps_its_moment(db):
    await db.step(f"CREATE TABLE t (moment {db.pick('timestamp', 'datetime')}, said text)")
    await db.step("INSERT INTO t VALUES (:at, :at)", {"at": "2026-03-31T01:00:00+02:00"})
    assert await db.rows("SELECT * FROM t WHERE moment = :at", {"at": "2026-03-30T23:00:00Z"}) == [
        ["2026-03-30T23:00:00", "2026-03-31T01:00:00+02:00"]
    ]


@everywhere
async def test_columns_with_one_name_are_all_kept(db):
    result = await db.step("SELECT 1 AS id, 2 AS id, 3 AS id_2")
    assert result["rows"] == [{"id": 1, "id_3": 2, "id_2": 3}]
    assert (await db.step("SELECT id FROM orders"))["columns"] == ["id"]


@only("postgres")
async def test_postgres_operators_and_odd_results(db):
    query = """SELECT '{"a": 1}'::jsonb ? :key, (ARRAY[1, 2, 3])[2:id + 1], ROW(1, 'a b'),
    $q$:x'$q$, '[9007199254740993, 0.1234567890123456789, 1e999]'::json, '{"a": 1, "a": 2}'::json
    FROM customers WHERE id = :id::int /* /* :nested */ */ AND name LIKE 'A%' ESCAPE '\\'"""
    numbers = ["9007199254740993", "0.1234567890123456789", "1e999"]
    assert await db.rows(query, {"key": "a", "id": 1}) == [
        [True, [2], '(1,"a b")', ":x'", numbers, '{"a": 1, "a": 2}']
    ]
    grouped = "SELECT n / :by, count(*) FROM digits GROUP BY n / :by ORDER BY 1"
    assert await db.rows(grouped, {"by": 5}) == [[0, 5], [1, 5]]


@only("mariadb", "mysql")
async def test_mysql_zero_dates_ids_and_warnings(db):
    await db.server.ask(
        "SET sql_mode = ''",
        "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, day date, price decimal(4,2))",
        "INSERT INTO t (day) VALUES ('0000-00-00')",
    )
    assert await db.rows("SELECT day FROM t") == [["0000-00-00"]]
    added = await db.step("INSERT INTO t (price) VALUES (:price)", {"price": "1.239"})
    assert added["insert_id"] == 2
    assert "truncated" in added["warnings"][0]
    [[joined]] = await db.rows("SELECT group_concat(a.n) FROM digits a, digits b, digits c")
    assert len(joined) == 1999

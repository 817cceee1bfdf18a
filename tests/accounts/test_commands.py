from tests.support.service import ok, unique


def test_operator_makes_a_user_and_resets_the_password_without_a_token(embedded):
    name = unique("operator")
    embedded.run("users", "add", name, "--role", "expert", input="the first one\n", check=True)
    embedded.run("users", "password", name, input="the second one\r\n", check=True)
    credentials = {"name": name, "password": "the second one"}
    assert ok(embedded.client().post("/api/session", json=credentials))["role"] == "expert"


def test_printed_token_works_until_the_command_revokes_it(embedded):
    name = unique("daq")
    printed = embedded.run("tokens", "add", name, "--role", "uploader", "--monitor", "muon").stdout
    daq = embedded.client(printed.strip())
    assert ok(daq.get("/api/me"))["monitors"] == ["muon"]
    [row] = [line for line in embedded.run("tokens", "list").stdout.splitlines() if name in line]
    embedded.run("tokens", "revoke", row.split()[0], check=True)
    assert daq.get("/api/me").status_code == 401


def test_short_password_is_refused_without_being_shown(embedded):
    refusal = embedded.run("users", "add", "ada", "--role", "viewer", input="hunter2\n")
    assert refusal.returncode == 2
    assert "at least 10 characters" in refusal.stderr
    assert "hunter2" not in refusal.stderr

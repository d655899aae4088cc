import random

import pytest

from otel_evals.model.redaction import MASK_SECRETS, NO_CONTENT, Redaction
from otel_evals.model.run import Run
from otel_evals.model.secrets import find_secrets, mask_secrets
from otel_evals.model.text import quoted

BODY = "Zq8Lm2Vt5Rw9Kd3Hn7Bc4Xf6Jg1Ps0YuEa"
# Each is what comes before a made-up secret, the secret, and what comes after it.
SECRETS = [
    *(
        ("Use ", prefix + BODY, ".")
        for prefix in ("sk-", "sk-ant-api03-", "ghp_", "xoxb-", "hf_", "sk_live_")
    ),
    ("one\\n", "sk-" + BODY, ""),
    ("id ", "AKIA" + BODY[:16].upper(), " is set"),
    ("", f"eyJ{BODY}.eyJ{BODY}.{BODY}", " ok"),
    ("-----BEGIN RSA PRIVATE KEY-----\n", f"{BODY}\n{BODY}\n", "-----END RSA PRIVATE KEY-----"),
    ("postgres://admin:", "letmein", "@db:5432/shop"),
    ("curl -H 'Authorization: Bearer ", BODY, "'"),
    ("DB_PASSWORD=", "hunter2!", " make"),
    ("Your password is ", "Tr0ub4dor", ", keep it safe"),
    ("**Password:** ", "Tr0ub4dor", ""),
    ('{"password": "', "letmein", '"}'),
    ('{\\"api_key\\": \\"', BODY, '\\"}'),
    ("AWS_SECRET_ACCESS_KEY=", f"{BODY}/x+", ""),
    ("mysql --password ", "hunter22", " shop"),
    ("mysql -u root -p", "hunter22", " shop"),
    ("curl -sS -u admin:", "letmein", " https://shop.test"),
    ("sshpass -p '", "letmein", "' ssh db"),
    ("Server=db;Uid=sa;Pwd=", "Tr0ub4dor", ";"),
    ("Cookie: theme=dark; session=", BODY, ""),
]
HARMLESS = [
    "pip install sk-learn-compatible-estimators-v2",
    "the task-0123456789abcdefghijklmnop is done",
    "OPENAI_API_KEY=sk-your-key-goes-here-1234567",
    "commit 5d34b40a9f3d2e475b8e1c0a9f3d2e475b8e1c0a, order 7c9e6679-7425-40de-944b-e07fc1f90ae7",
    "password = get_password2(user)",
    "password: string, token = self.oauth2_token_value",
    "password = hashed_password2",
    'password="${DB_PASSWORD}" or password="<password>"',
    'the "password" is required, and the password is incorrect',
    'input("Password: ") + str("abcdef")',
    f"next_page_token={BODY} max_tokens: 1000",
    "postgres://user:password@localhost and http://localhost:8080/a@b",
    "Bearer authentication-scheme",
    'PWD=/home/ann2/app OLDPWD="/srv/v2" pwd: C:/work2',
    'curl -u "$USER:$TOKEN" -s x | sort -u a:bcdefgh; mysql -p shop_db',
]


@pytest.mark.parametrize(("before", "secret", "after"), SECRETS)
def test_a_secret_is_found_and_masked_once(before, secret, after):
    text = before + secret + after
    assert [text[one.start : one.end] for one in find_secrets(text)] == [secret]
    shown = mask_secrets(text)
    assert shown == f"{before}{secret[: min(4, len(secret) // 3)]}****{after}"
    assert mask_secrets(shown) == shown


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_resembles_a_secret_is_left(text):
    assert not list(find_secrets(text))


def test_no_cut_shows_more_than_the_first_characters():
    rng = random.Random(1)
    card = "4111 1111\n2222 3333"
    redaction = Redaction(find_forbidden=lambda _: [card]).for_run(Run(id="r"))
    for before, secret, after in [*SECRETS, ("card ", card, "")] * 20:
        text = "word " * rng.randrange(8) + before + secret + after
        limit = rng.randrange(5, 100)
        for shown in (redaction.text(text, limit), redaction.message(quoted(text, limit))):
            assert secret[:5] not in shown


def test_a_password_is_known_by_its_key_at_any_depth():
    value = {"users": [{"name": "ann", "password": "letmein", "age": 31}], "passwd": 12345678}
    masked = {"users": [{"name": "ann", "password": "le****", "age": 31}], "passwd": "12****"}
    assert MASK_SECRETS.value(value) == masked


def test_a_run_is_named_after_its_trace_when_its_id_may_not_be_shown():
    def named(run_id, redaction):
        return redaction.run_id(Run(id=run_id, trace_ids=["ab" * 16], span_id="cd"))

    assert named("ann@example.com", MASK_SECRETS) == "ann@example.com"
    assert named("ann@example.com", NO_CONTENT) == named(f"sk-{BODY}", MASK_SECRETS) == "ab" * 16 + ":cd"
    assert named("ef" * 16 + "#2", NO_CONTENT) == "ef" * 16 + "#2"


def test_a_secret_that_two_shapes_fit_is_found_once():
    assert [one.kind for one in find_secrets(f"OPENAI_API_KEY=sk-{BODY}")] == ["key"]

"""The manual's text: its specs, links, quoted messages and named tests are real."""

import fnmatch
import re

import pytest
import yaml

from support.paths import TOP
from support.workdir import Workdir

PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*/*.md")),
         *TOP.glob("examples/*/README.md")]
HEAD = "apiVersion: sconverge/v1\nkind: Cluster\nname: llama\n"
# A fragment is laid over the starter spec of its page's provider: by default, the local one.
STARTERS = {"accounting": "ssh", "determined": "ssh", "gcp": "gcp", "gcp-blueprints": "gcp",
            "rollouts": "ssh", "security": "ssh", "ssh": "ssh", "tir": "tir"}


def yaml_blocks(page):
    return re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


# test_recipes.py applies that page's spec.
@pytest.mark.parametrize("page", [x for x in PAGES if yaml_blocks(x) and x.stem != "recipes"],
                         ids=lambda page: page.stem)
def test_every_spec_and_fragment_validates(page, tmp_path):
    workdir = Workdir(tmp_path)
    for block in yaml_blocks(page):
        if block.startswith("scrape_configs:"):  # Prometheus's
            continue
        provider = "tir" if "type: tir" in block else STARTERS.get(page.stem, "local")
        starter = yaml.safe_load((TOP / f"specs/{provider}.yaml").read_text())
        # These would clash with a fragment's own.
        starter["partitions"] = {"all-nodes": {"nodes": "ALL"}}
        starter["provider"].pop("network", None)
        (workdir.path / "starter.yaml").write_text(yaml.safe_dump(starter))
        whole = "apiVersion:" in block
        (workdir.path / "spec.yaml").write_text(
            block if whole else f"{HEAD}extends: starter.yaml\n{block}")
        # A page shows neither the files that a spec names, nor the whole of a sealed value.
        excused = {code for code, sign in (("missing-file", "{file:"), ("bad-sealed", "..."))
                   if sign in block}
        found = workdir.json("validate", "spec.yaml", status=int(bool(excused)))["diagnostics"]
        # A fragment may leave out what a warning would ask for.
        assert {each["code"] for each in found if whole or each["severity"] == "error"} == excused


def anchors(page):
    """As GitHub makes them of headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)]+)\)", prose(page))
             if "://" not in link]
    assert len(links) > 100
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_links_every_page():
    readme = (TOP / "README.md").read_text()
    assert [each for each in TOP.glob("docs/*/*.md")
            if f"]({each.relative_to(TOP)})" not in readme] == []


def test_the_messages_that_troubleshooting_quotes_are_in_the_program():
    source = "".join(path.read_text() for top in ("reconciler", "providers")
                     for kind in ("c", "h", "sh") for path in TOP.glob(f"{top}/**/*.{kind}"))
    source = re.sub(r'"\n\s*"', "", source).replace('\\"', '"')
    page = prose(TOP / "docs/guide/troubleshooting.md")
    tables = re.findall(r"^\| Message .*?\n\n", page, re.M | re.S)
    messages = [message for cell in re.findall(r"^\| (`.*?) \|", "".join(tables), re.M)
                for message in re.findall(r"`(.*?)`", cell)]
    assert len(messages) > 30
    placeholder = r"(?:%s|\$\w+)"
    patterns = {message: placeholder.join(map(re.escape, re.split(r"\b[A-Z]+\b", message)))
                for message in messages}
    assert [each for each, pattern in patterns.items() if not re.search(pattern, source)] == []


def test_every_test_that_the_manual_names_exists():
    known = {path.name for path in TOP.glob("tests/**/*") if path.is_file()}
    known |= {f"plans/{path.parent.name}" for path in TOP.glob("tests/plans/*/expected.txt")}
    for files, pattern in ("e2e/**/*.py", r"^def (test_\w+)"), ("unit/**/*.c", r"(\w+)\(void \*\*"):
        for path in TOP.glob(f"tests/{files}"):
            names = re.findall(pattern, path.read_text(), re.MULTILINE)
            known |= {path.stem, *(f"{path.name}::{name}" for name in names)}
            known |= {name for name in names if name.startswith("test_")}
    mention = r"(?<!\w)(?:test_[\w*]+(?:\.\w+(?:::\w+)?)?|(?<=`)plans/[\w-]+)"
    named = {(page.name, name) for page in PAGES for name in re.findall(mention, page.read_text())}
    assert len(named) > 25
    assert [each for each in sorted(named) if not fnmatch.filter(known, each[1])] == []

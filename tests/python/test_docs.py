import json
import re

import generated
from support import ROOT


def test_generated_text_is_current():
    """Run scripts/reports to fix this. Schemas are left out: their form varies with msgspec."""
    stale = [
        path.name
        for path, text in generated.texts().items()
        if path.suffix == ".md" and path.read_text() != text
    ]
    assert stale == []


def test_the_schemas_name_every_field():
    def fields(text):
        definitions = json.loads(text)["$defs"]
        return {
            name: list(definition.get("properties", ())) for name, definition in definitions.items()
        }

    for name in generated.SCHEMAS:
        path = ROOT / f"docs/schema/{name}.json"
        assert fields(path.read_text()) == fields(generated.texts()[path])


def test_links_lead_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []

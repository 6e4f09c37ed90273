"""Every link of many small, odd stores. Set ODD_STORES to try more of them."""

import html
import os
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.bench_dashboard.odd_stores import odd_records
from tests.pages import dashboard, settled

# The last two have deleted the only record that held a benchmark, and a metric.
SEEDS = sorted({*range(int(os.environ.get("ODD_STORES", "18"))), 21, 53})
# A table's states multiply, so each is tried once for each kind of page, and not in every combination.
STATES = ("csv", "sort", "verdict")
CARRIED = ("back", "project", "base", "head")


def identity(link):
    parts = urlsplit(link)
    asked = dict(parse_qsl(parts.query))
    if state := next((name for name in STATES if name in asked), None):
        return re.sub(r"\d+", "N", parts.path), state, state != "sort" and asked[state]
    dropped = () if parts.path == "/compare" else CARRIED
    return parts.path, *sorted(item for item in asked.items() if item[0] not in dropped)


def addresses(page):
    """Those of the links, and of the marks in charts."""
    in_charts = re.findall(r'"(/[^"]*)"', "".join(re.findall(r'"customdata":\[.*?"\]', page)))
    return [*map(html.unescape, re.findall(r'href="(/[^"]*)"', page)), *in_charts]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_link_leads_to_a_page_on_which_names_stay_text(tmp_path, seed):
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        receipts = store.add(odd_records(seed))
        # A deleted record is in no list, but old links still lead to it.
        waiting = [("/", ""), *((f"/{each.kind}s/{each.id}", "") for each in receipts if each.kind != "edit")]
        seen = {identity(link) for link, _ in waiting}
        while waiting:
            link, source = waiting.pop()
            response = settled(client, link)
            assert response.status_code == 200, f"{link}, on {source}"
            if response.headers["Content-Type"].startswith("text/html"):
                assert "<img src=x" not in response.text, link
                assert not re.search(r">[^<]*\b(None|nan)\b", re.sub(r"<script.*?</script>", "", response.text)), link
                for found in addresses(response.text):
                    if not found.startswith(("/static/", "/api/v1/openapi")) and identity(found) not in seen:
                        seen.add(identity(found))
                        waiting.append((found, link))

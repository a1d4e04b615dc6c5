"""The pages, in a real browser."""

from playwright.sync_api import expect

from stream_monitor.events import Blame
from tests.console.support import ODD_NAME, event, health, publish


def test_odd_names_stay_text_and_nothing_loads_from_elsewhere(store, outbox, web, page):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(str(web.base_url))
    expect(page.get_by_text("Waiting for the first readings")).to_be_visible()
    blame = [Blame(ODD_NAME, 99.0, 85.0)]
    publish(store, *(health(ODD_NAME, at=n, sensor=ODD_NAME) for n in range(20)))
    publish(store, event(turbine=ODD_NAME, summary=ODD_NAME, sensors=blame))
    page.locator(".card").click()
    title = page.locator(".chart .gtitle").first
    expect(title).to_have_text(f"{ODD_NAME} (°C)", timeout=30_000)

    page.get_by_label("Your name").fill(ODD_NAME)
    page.get_by_label("Note").press("Enter")
    page.get_by_label("How long to shelve").select_option("1h")
    page.get_by_role("button", name="Shelve").dblclick()
    expect(page.locator("#history .waiting")).to_contain_text(ODD_NAME)
    assert [(sent.verdict, sent.turbine_id) for sent in outbox] == [("shelve", ODD_NAME)]

    page.locator("h1 a").click()
    expect(page.locator("h1")).to_have_text(ODD_NAME)
    page.get_by_role("link", name="Incidents", exact=True).click()
    expect(page.locator(".who")).to_have_text(ODD_NAME)
    assert not complaints
    assert all(url.startswith(str(web.base_url)) for url in requests)


def test_a_stale_feed_a_lost_broker_and_a_lost_console_are_shown(store, outbox, web, page):
    publish(store, health(), ago=7300)
    page.goto(str(web.base_url))
    banner = page.locator(".banner:visible")
    expect(banner).to_contain_text("no readings for 2 h")
    publish(store, health(at=11))
    expect(banner).to_have_count(0)
    outbox.trouble = "Kafka cannot be reached."
    expect(banner).to_contain_text("Kafka cannot be reached.")
    page.context.set_offline(True)
    expect(banner).to_contain_text("No contact with the console")


def test_signing_in_leads_to_the_page_that_was_asked_for(serve, page):
    web = serve(token="0123456789abcdef")
    page.goto(f"{web.base_url}/incidents?status=open")
    for token in ("wrong", "0123456789abcdef"):
        page.get_by_label("token").fill(token)
        page.get_by_role("button").click()
        if token == "wrong":
            expect(page.get_by_role("alert")).to_contain_text("not this console's token")
    expect(page.get_by_label("Status")).to_have_value("open")

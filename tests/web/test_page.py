"""The live page, in a browser."""

import re
import time

import pytest
from playwright.async_api import expect

from tests.support.brokers import flood, running, watching, write_config
from tests.support.browsers import at_share, drag, page_at
from tests.support.fleets import NOW
from tests.support.histories import WEB, feed
from tests.support.models import level_model

pytestmark = pytest.mark.long

HOSTILE = "<img src=x onerror=alert(1)>"
WIDE = 1300
expect.set_options(timeout=30_000)


@pytest.fixture
def config(broker, tmp_path):
    level_model(states=["unoccupied", "occupied"], stays={"occupied": 1000}).save(
        tmp_path / "m.toml"
    )
    return write_config(tmp_path, broker, WEB, model="m.toml")


def window_of(page):
    """The end and the span in its address, in seconds from NOW and seconds."""
    end, span = (
        float(re.search(rf"{name}=([\d.]+)", page.url)[1]) / 1000 for name in ("end", "span")
    )
    return pytest.approx((end - NOW, span), abs=30)


async def test_on_a_phone_it_follows_readings_and_shows_names_as_text(broker, tmp_path):
    level_model(states=["off", HOSTILE]).save(tmp_path / "m.json")
    config = write_config(tmp_path, broker, top=WEB, model="m.json")
    async with (
        watching(broker) as seen,
        running(config) as service,
        page_at(service.page_url) as page,
    ):
        await expect(page.locator("#range")).to_have_text("No streams")
        await seen.send(f"in/{HOSTILE}", "unavailable")
        await expect(page.locator("#streams .state")).to_have_text("no value yet")
        await seen.send(f"in/{HOSTILE}", 10, 10, 5, "bad")
        await expect(page.locator("#streams .state")).to_have_text(HOSTILE)
        await expect(page.locator("#problems")).to_contain_text(HOSTILE)
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        await page.click("#streams a")
        await expect(page.locator("#timeline .provisional")).to_have_count(1)
        for place in ("#title", "#summary", "#legend", "#stays"):
            await expect(page.locator(place)).to_contain_text(HOSTILE)
        assert await page.locator("img").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        await page.click("#back")
        await expect(page.locator("#streams a")).to_be_visible()


async def test_the_chart_reads_out_zooms_and_pans_and_each_view_has_an_address(config):
    rows = [
        (NOW + 60 * n, 101_349 if 60 <= n < 120 else 0) for n in range(400) if not 200 < n < 300
    ]
    address = f"#decoder=test&stream=a&end={(NOW + 24_000) * 1000}&span=24000000"
    async with running(config) as service:
        feed(service, "in/a", rows, block=50)
        async with page_at(service.page_url + address, WIDE) as page:
            await expect(page.locator("#stays tr").nth(1)).to_have_text(
                "occupied1 Mar 2026, 10:30:001 hSelect"
            )
            await expect(page.locator("#timeline .time").first).to_have_text("10:00")
            await expect(page.locator("#timeline .time").nth(1)).to_have_text("1 Mar 2026")
            await expect(page.locator("#timeline .value").last).to_have_text("100000")
            await expect(page.locator("#timeline .no-readings")).to_have_count(1)
            await page.mouse.move(*await at_share(page, 0.25))
            await expect(page.locator("#readout")).to_contain_text("occupied for 1 hpower: 101349")
            await drag(page, 0.25, 0.5)
            await expect(page).not_to_have_url(re.compile(address))
            await page.click("#zoom-in")
            await expect(page).to_have_url(re.compile("span=12000000"))
            assert window_of(page) == (12_000, 12_000)
            await page.mouse.move(*await at_share(page, 0))
            await page.mouse.wheel(0, -346.6)
            await expect(page).to_have_url(re.compile(r"span=(599|600)\d{4}\b"))
            assert window_of(page) == (6000, 6000)
            await page.reload()
            await expect(page.locator("#stays tr")).to_have_count(2)
            for name, count in (("1 min", 1), ("30 d", 3)):
                await page.get_by_role("button", name=name).click()
                await expect(page.locator("#stays tr")).to_have_count(count)


async def test_filters_are_exact_and_a_search_ignores_case(broker, config):
    async with watching(broker) as seen, running(config) as service:
        await seen.send("in/KÜCHE", 0)
        feed(service, "in/hall", [(time.time() - 60, 10), (time.time(), 10)])
        async with page_at(service.page_url, WIDE) as page:
            names = page.locator("#streams b")
            await expect(names).to_have_text(["KÜCHE", "hall"])
            await expect(page.locator("#streams a").last).to_contain_text(
                re.compile("since .*, to about")
            )
            await page.fill("#search", "küche")
            await expect(names).to_have_text(["KÜCHE"])
            await page.fill("#search", "occupied")
            await expect(names).to_have_text(["hall"])
            await page.fill("#search", "")
            await page.select_option("#decoder", "test")
            await page.select_option("#state", "unoccupied")
            await page.reload()
            await expect(names).to_have_text(["KÜCHE"])


async def test_ten_thousand_streams_are_paged_behind_a_token(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMHMM_WEB_TOKEN", "сезам")
    broker = mosquitto()
    async with (
        running(write_config(tmp_path, broker.url, top=WEB)) as service,
        page_at(service.page_url) as page,
    ):
        await flood(broker.url, [(f"in/plug{n:04}", b"walk") for n in range(10_000)])
        for token in ("芝麻", "сезам"):
            await page.fill("#token", token)
            await page.press("#token", "Enter")
            wrong = page.get_by_text("That token is wrong.")
            await expect(wrong).to_be_visible(visible=token != "сезам")
        await expect(page.locator("#range")).to_have_text("1 to 50 of 10,000")
        await page.click("#next")
        await expect(page.locator("#streams b").first).to_have_text("plug0050")
        await page.dblclick("#previous")
        await expect(page.locator("#range")).to_have_text("1 to 50 of 10,000")
        await page.goto(f"{service.page_url}#page=9999")
        await expect(page.locator("#range")).to_have_text("9951 to 10000 of 10,000")
        await expect(page.locator("#status")).to_have_text("live")


async def test_it_says_what_has_failed_and_rows_go_on_ageing(broker, config):
    async with watching(broker) as seen, running(config) as service:
        await seen.send("in/a", 0)
        async with page_at(f"{service.page_url}#decoder=old&stream=a", WIDE) as page:
            await expect(page.locator("#detail-error")).to_have_text('There is no decoder "old".')
            await expect(page.locator("#status")).to_have_text("live")
            await page.click("#streams a")
            await expect(page.locator("#stays tr")).to_have_count(1)
            service.stop()
            await expect(page.locator("#status")).to_contain_text("the server cannot be reached")
            age = await page.locator("#streams small").first.text_content()
            await expect(page.locator("#streams small").first).not_to_have_text(age)


async def test_refusals_are_grouped_and_include_a_device_with_other_fields(broker, config):
    async with watching(broker) as seen, running(config) as service:
        await seen.send("in/a", 0, {"volts": 230})
        await seen.send("in/b", "bad")
        await seen.send("in/a", *["bad"] * 30)
        await seen.send("in/new", {"watts": 5})
        async with page_at(service.page_url) as page:
            problems = page.locator("#problems li")
            await expect(problems).to_contain_text(["a 30 times", "b once", "new once"])
            await expect(problems).to_have_count(3)
            await expect(problems.last).to_contain_text('none of the fields "power"')


async def test_it_works_by_keyboard_in_the_dark_and_a_refresh_keeps_the_focus(broker, config):
    async with watching(broker) as seen, running(config) as service:
        for stream in "ab":
            feed(service, f"in/{stream}", [(time.time() - 600 + n, 0) for n in range(600)])
        async with page_at(service.page_url, WIDE, color_scheme="dark") as page:
            links = page.locator("#streams a")
            await links.first.focus()
            await page.keyboard.press("Tab")
            await seen.send("in/b", 10, 10)
            await expect(links.last.locator(".state")).to_have_text("occupied")
            await expect(links.last).to_be_focused()
            await page.keyboard.press("Enter")
            await expect(page.locator("#stays tr")).to_have_count(2)
            await page.focus("#timeline")
            for key in ("ArrowLeft", "Shift+ArrowRight", "Shift+ArrowRight"):
                await page.keyboard.press(key)
            await expect(page.locator("#readout")).to_contain_text("power: 0")
            await page.locator("#choices button").last.press("Enter")
            await expect(page.locator("#timeline .label")).to_have_count(1)
            ink = "getComputedStyle(document.querySelector('.reading')).stroke"
            assert await page.evaluate(ink) == "rgb(255, 255, 255)"

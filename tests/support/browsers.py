"""Headless Chromium on a page of ours."""

import contextlib
import shutil

import pytest
from playwright.async_api import async_playwright

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextlib.asynccontextmanager
async def page_at(url, width=390, height=800, **settings):
    """By default, the size of a phone. A dialog, a script error or a request elsewhere fails."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        usual = {
            "viewport": {"width": width, "height": height},
            "locale": "en-GB",
            "timezone_id": "UTC",
        }
        page, trouble = await (await browser.new_context(**usual | settings)).new_page(), []
        site = url.partition("#")[0]
        page.on("dialog", lambda dialog: trouble.append(dialog))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: site in request.url or trouble.append(request))
        await page.goto(url)
        yield page
        await browser.close()
        assert not trouble


async def at_share(page, share):
    """The point that far along the chart's window."""
    await page.locator("#timeline").scroll_into_view_if_needed()
    whole = await page.locator("#timeline").bounding_box()
    left, right = 58, 6  # its margins
    return whole["x"] + left + share * (whole["width"] - left - right), whole["y"] + 110


async def drag(page, first, last):
    await page.mouse.move(*await at_share(page, first))
    await page.mouse.down()
    await page.mouse.move(*await at_share(page, last), steps=3)
    await page.mouse.up()

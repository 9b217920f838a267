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
async def page_at(url, width=390, height=800):
    """By default, the size of a phone. A dialog, a script error or a request elsewhere fails."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        page, trouble = await browser.new_page(viewport={"width": width, "height": height}), []
        page.on("dialog", lambda dialog: trouble.append(dialog))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(url) or trouble.append(request))
        await page.goto(url)
        yield page
        await browser.close()
        assert not trouble

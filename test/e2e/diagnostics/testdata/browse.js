// Opens a report, follows a link of a verdict, and prints what it saw.
// usage: node browse.js CHROMIUM REPORT LINK [SCREENSHOT]
const { chromium } = require("playwright-core");
const { pathToFileURL } = require("node:url");

(async () => {
  const [executablePath, report, link, screenshot] = process.argv.slice(2);
  const browser = await chromium.launch({
    executablePath,
    // Chromium does not start as root with its sandbox.
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1150, height: 1250 } });
    page.setDefaultTimeout(120_000);
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(report).href);
    const seen = { title: await page.title(), verdicts: await page.innerText("#verdicts"), requests: [...requests] };
    seen.scripts = await page.locator("script").count();
    if (screenshot) await page.screenshot({ path: screenshot });
    await page.locator("article").getByRole("link", { name: link }).click();
    await page.waitForURL((url) => url.pathname.endsWith(link));
    seen.linked = await page.innerText("body");
    seen.scripts += await page.locator("script").count();
    console.log(JSON.stringify(seen));
  } finally {
    await browser.close();
  }
})();

// Walks each screen of davit ui, and fails at the first that is wrong.
// usage: node walk.js CHROMIUM SETUP-AS-JSON
const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const http = require("node:http");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const setup = JSON.parse(process.argv[3]);
const servers = [];
const origins = new Set();
const complaints = [];

async function serve(...flags) {
  const server = spawn(setup.davit, ["ui", ...flags], { stdio: ["ignore", "pipe", "ignore"] });
  servers.push(server);
  const [line] = await once(server.stdout, "data");
  return { server, url: String(line).trim() };
}

async function statusOf(url, headers) {
  const [response] = await once(http.get(url, { headers }), "response");
  response.resume();
  return response.statusCode;
}

const sees = (page, text) => page.getByText(text).first().waitFor();

// look checks that no text has become markup and that nothing is wider than the window, and takes a picture.
async function look(page, name) {
  assert.equal(await page.locator("main img").count(), 0, name);
  assert.equal(await page.evaluate(() => window.hacked), undefined, name);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
  await page.screenshot({ path: join(setup.screenshots, `${name}.png`), fullPage: true });
}

async function walkByKeyboard(page, url) {
  let letIn;
  const gate = new Promise((resolve) => (letIn = resolve));
  await page.route(/content/, (route) => gate.then(() => route.continue()), { times: 1 });
  await page.goto(url);
  await sees(page, "Loading…");
  letIn();
  await sees(page, "2 of 4 need attention");
  assert.deepEqual(await page.locator(".items .state").allInnerTexts(), ["unprotected", "failing", "protected", "exempt"]);
  await sees(page, setup.markup);
  await look(page, "overview");

  await page.keyboard.press("/");
  await page.keyboard.type("nothing like it");
  await sees(page, "Nothing matches");
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.type("pvc/kept");
  await page.waitForFunction(() => location.search.endsWith("kept") && document.querySelectorAll(".items tbody").length === 1);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page, "Why it is kept");
  assert.equal(await page.locator(".timeline > li").count(), 2);
  await sees(page, "newest proven");
  assert.equal(await page.locator("figure", { hasText: "Time to back up" }).locator("circle").count(), 2);
  assert.equal(await page.locator("figure", { hasText: "Time to restore" }).locator("circle").count(), 1);
  await page.getByRole("button", { name: /^Copy davit restore kept -n/ }).press("Enter");
  const copied = `davit restore kept -n ${setup.namespace}`;
  await page.waitForFunction(async (text) => (await navigator.clipboard.readText()) === text, copied);
  await look(page, "application");
}

async function walkRuns(page, url) {
  await page.goto(url);
  await page.getByRole("link", { name: /^broken-/ }).click();
  await page.locator(".failure", { hasText: "exit code 3" }).waitFor();
  await page.locator("#output", { hasText: "the disk is full" }).waitFor();
  assert.equal(await page.locator(".axis svg.failed rect").count(), 2);
  await sees(page, /davit retry broken-/);
  await look(page, "failed-run");

  await page.getByRole("link", { name: "Runs" }).click();
  await page.getByRole("link", { name: "slow" }).click();
  await page.locator("#output pre", { hasText: setup.markup }).waitFor();
  await sees(page, "davit cancel slow");
  await look(page, "live-run");
  await page.locator("#output").focus();
  execFileSync("kubectl", ["exec", "-n", setup.target, "app", "--", "touch", "/tmp/gate"]);
  await sees(page, "the gate is open");
  await page.locator("h1 .complete").waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.id), "output");
}

async function walkOnAPhone(page, url) {
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 375, height: 700 });
  const screens = { overview: "", application: `schedules/${setup.namespace}/kept`, run: `runs/${setup.namespace}/slow`, runs: "runs" };
  for (const [name, path] of Object.entries(screens)) {
    await page.goto(url + path);
    await page.locator("h1").waitFor();
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(17, 22, 28)");
    await look(page, `phone-${name}`);
  }
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 1150, height: 700 });
}

async function walkAsOthers(page) {
  const team = await serve("-n", setup.team, "--as", setup.user);
  await page.goto(team.url);
  await sees(page, "pvc/teams-own");
  assert.equal(await page.locator(".items tbody").count(), 1);
  await page.goto(`${team.url}schedules/${setup.namespace}/kept`);
  await sees(page, "is forbidden");

  await page.goto((await serve("-n", setup.empty)).url);
  await sees(page, "Nothing here holds data");
  await look(page, "empty");

  await page.goto(pathToFileURL(setup.report).href);
  await sees(page, "2 of 4 need attention");
  await look(page, "report");
}

(async () => {
  const browser = await chromium.launch({
    executablePath: process.argv[2],
    // Chromium does not start as root with its sandbox.
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1150, height: 700 }, permissions: ["clipboard-read", "clipboard-write"] });
    page.setDefaultTimeout(120_000);
    page.on("request", (request) => origins.add(new URL(request.url()).hostname));
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    const { server, url } = await serve("-n", setup.namespace);
    assert.equal(await statusOf(url, {}), 200);
    assert.equal(await statusOf(new URL("/", url), {}), 403);
    assert.equal(await statusOf(url, { Host: "other.test" }), 403);

    await walkByKeyboard(page, url);
    await walkRuns(page, url);
    await walkOnAPhone(page, url);
    await walkAsOthers(page);
    assert.deepEqual(complaints, []);
    assert.deepEqual([...origins], ["127.0.0.1", ""]);

    await page.goto(url);
    await sees(page, "need attention");
    server.kill();
    await page.getByRole("alert").getByText("The connection is lost").waitFor();
    await look(page, "lost-connection");
    console.log("walked");
  } finally {
    for (const server of servers) server.kill();
    await browser.close();
  }
})();

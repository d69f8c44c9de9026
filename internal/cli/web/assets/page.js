// Keeps a page up to date. The server has written and escaped all HTML, so this only puts it in.
"use strict";

const content = document.getElementById("content");
const trouble = document.getElementById("trouble");
const search = document.getElementById("search");
const shortestPause = document.body.dataset.page === "run" ? 1000 : 4000;

let shown = "";
let shownAt = null;
let timer = 0;
let latest = 0;

const focusable = () => [...content.querySelectorAll("a, button, [tabindex]")];
const identity = (element) => element.id || element.href || element.getAttribute("aria-label");

// show replaces the content, and keeps the focus and the place in the output.
function show(html) {
  const focused = content.contains(document.activeElement) ? identity(document.activeElement) : null;
  const alike = () => focusable().filter((element) => identity(element) === focused);
  const nth = alike().indexOf(document.activeElement);
  const before = document.getElementById("output");
  const isAtEnd = !before || before.scrollTop + before.clientHeight >= before.scrollHeight - 4;
  const scrolled = before?.scrollTop;

  content.innerHTML = shown = html;
  content.removeAttribute("aria-busy");
  document.title = `${content.querySelector("h1").textContent} · Davit`;
  alike()[nth]?.focus({ preventScroll: true });
  const output = document.getElementById("output");
  if (output) output.scrollTop = isAtEnd ? output.scrollHeight : scrolled;
}

function report(cause) {
  const age = shownAt ? ` This is as it was at ${shownAt.toLocaleTimeString()}.` : "";
  const text = cause ? `${cause.trim()}${age} Trying again…` : "";
  if (trouble.textContent !== text) trouble.textContent = text;
  trouble.hidden = !cause;
  content.classList.toggle("stale", Boolean(cause));
}

async function read() {
  const query = new URLSearchParams({ content: "", q: search?.value ?? "" });
  try {
    const response = await fetch(`${location.pathname}?${query}`);
    const text = await response.text();
    return response.ok ? { html: text } : { cause: text };
  } catch {
    return { cause: "The connection is lost. Does davit ui still run?" };
  }
}

async function update() {
  clearTimeout(timer);
  const own = ++latest;
  const began = performance.now();
  const { html, cause } = await read();
  if (own !== latest) return;
  report(cause);
  // Someone may be copying a line.
  const selection = getSelection();
  const isSelecting = !selection.isCollapsed && content.contains(selection.anchorNode);
  if (!cause && !isSelecting) {
    shownAt = new Date();
    if (html !== shown) show(html);
  }
  // A large cluster is asked less often, and none is asked for a page that nobody sees.
  const pause = Math.max(shortestPause, 5 * (performance.now() - began));
  timer = setTimeout(() => document.hidden || update(), cause ? shortestPause : pause);
}

content.addEventListener("click", async ({ target }) => {
  if (!target.matches(".command button")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
document.addEventListener("visibilitychange", () => document.hidden || update());

if (search) {
  search.value = new URLSearchParams(location.search).get("q") ?? "";
  search.addEventListener("input", () => {
    history.replaceState(null, "", search.value ? `?${new URLSearchParams({ q: search.value })}` : location.pathname);
    update();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
}
update();

// Keeps the parts of a page that are marked `data-live` as the server would draw them now.

const PAUSE_MS = 700;

/**
 * Makes one node like another, keeping each node that it can, and so the focus, what has been
 * typed and what has been opened. An element with an id is only ever matched with its own.
 * @param {Node} node
 * @param {Node} fresh
 * @returns {void}
 */
function morph(node, fresh) {
  if (!(node instanceof Element && fresh instanceof Element)) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.isEqualNode(fresh)) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const spare = Array.from(node.childNodes);
  const children = Array.from(fresh.childNodes, (child) => {
    const found = spare.findIndex((old) => key(old) === key(child));
    if (found < 0) return child;
    const [old] = spare.splice(found, 1);
    morph(old, child);
    return old;
  });
  for (const old of spare) old.remove();
  // Moving an element would take its focus, so it stays wherever it is already in order.
  children.reduceRight((/** @type {Node | null} */ next, child) => {
    const isKept = child instanceof Element && child.parentNode === node;
    const follows = !next || child.compareDocumentPosition(next) & Node.DOCUMENT_POSITION_FOLLOWING;
    return isKept && follows ? child : node.insertBefore(child, next);
  }, null);
}

/**
 * @param {Node} node
 * @returns {string}
 */
function key(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * @param {string} source
 * @param {string} edition
 * @returns {Promise<string>} The edition that the page now shows.
 */
async function refresh(source, edition) {
  const response = await fetch(source + location.search, { headers: { "If-None-Match": edition } });
  if (response.status === 304) return edition;
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const now = fresh.getElementById(part.id);
    if (now) morph(part, now);
  }
  return response.headers.get("ETag") ?? "";
}

/**
 * @param {string} source
 * @returns {Promise<void>}
 */
async function follow(source) {
  const notice = document.getElementById("offline");
  for (let edition = "", took = 0; ; ) {
    // A page that is slow to draw is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS + 4 * took));
    if (document.hidden) continue;
    const start = performance.now();
    const shown = await refresh(source, edition).catch(() => null);
    notice?.toggleAttribute("hidden", shown !== null);
    [edition, took] = [shown ?? "", Math.min(performance.now() - start, 2000)];
  }
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

const by = document.querySelector("input#by");
if (by instanceof HTMLInputElement) {
  [by.value, by.hidden] = [localStorage.getItem("by") ?? "", false];
  by.addEventListener("input", () => localStorage.setItem("by", by.value));
  document.addEventListener("formdata", (event) => {
    const isSigned = event.target instanceof HTMLFormElement && "signed" in event.target.dataset;
    if (isSigned) event.formData.set("by", by.value);
  });
}

const source = document.querySelector("main")?.dataset.source;
if (source) void follow(source);

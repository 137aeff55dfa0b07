/* ctxrank's browser client: keeps the session and reports what people do with results. */
(() => {
  "use strict";
  if (window.ctxrank?.consent) return;

  const script = document.currentScript;
  const base = script.dataset.proxy?.replace(/\/*$/, "/") ?? new URL("..", script.src);
  const proxy = new URL(base, location.href).href;
  const HEADER = "X-Ctxrank-Session", COOKIE = "ctxrank_session";
  const IDLE_MS = 30 * 60e3, SEEN_MS = 1000, WAIT_MS = 1000, LEAVE_MS = 10e3, LANDING_MS = 3000;
  const MAX_BATCH = 100, MAX_TRIES = 3, RETRY_MS = 3000, MAX_HITS = 1500, MAX_CLICKS = 50;
  const RESULT = "[data-ctxrank-doc]", CONTROL = "a[href], button, [role=link], [role=button]";
  const plainFetch = window.fetch.bind(window);
  let allowed = !("waitForConsent" in script.dataset);

  // Sandboxed frames and strict privacy settings make storage throw. Search must go on.
  const attempt = (action) => { try { return action(); } catch { return undefined; } };
  const slot = (storage, name) => {
    const key = `ctxrank.${name}`;
    return {
      get: () => attempt(() => JSON.parse(window[storage].getItem(key))),
      set: (value) => attempt(() => window[storage].setItem(key, JSON.stringify(value))),
      clear: () => attempt(() => window[storage].removeItem(key)),
    };
  };
  const unsent = slot("sessionStorage", "unsent");
  const visit = slot("sessionStorage", "visit");
  const clicks = slot("localStorage", "clicks");
  const fresh = (entry) => Date.now() - entry.at < IDLE_MS;

  // The session is a cookie, so that tabs and the site's server share it and idleness ends it.
  let current;
  function setCookie(value, seconds) {
    const secure = location.protocol === "https:" ? "; Secure" : "";
    attempt(() => {
      document.cookie = `${COOKIE}=${value}; Max-Age=${seconds}; Path=/; SameSite=Lax${secure}`;
    });
  }
  function session() {
    if (!allowed) return null;
    const stored = attempt(() => document.cookie.match(`(?:^|; )${COOKIE}=([^;]+)`)[1]);
    const id = stored ?? (current && fresh(current) ? current.id : randomId());
    current = { id, at: Date.now() };
    setCookie(id, IDLE_MS / 1000);
    return id;
  }
  function randomId() {
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  }

  // A batch is kept until the proxy answers, so the next page can send it again; repeats count once.
  const batches = new Map(); // batch -> its request, while one is under way
  function report(action_name, results, extra) {
    if (!allowed || !results.length) return;
    const events = results.map(({ query, doc, index }) => ({
      action_name,
      query_id: query,
      event_attributes: { object: { object_id: doc, index }, ...extra },
    }));
    batches.set({ events, at: Date.now(), tries: 0 }, null);
    flush();
  }
  function flush() {
    for (const [batch, request] of batches) if (!request) batches.set(batch, post(batch));
    saveBatches();
  }
  async function post(batch) {
    batch.tries += 1;
    // As text/plain it needs no preflight, and keepalive lets it outlive the page.
    const options = { method: "POST", body: JSON.stringify(batch.events), keepalive: true };
    const reply = await plainFetch(`${proxy}_ctxrank/events`, options).catch(() => null);
    const again = !reply || reply.status >= 500 || reply.status === 429;
    if (again && batch.tries < MAX_TRIES && batches.has(batch)) {
      batches.set(batch, null);
      setTimeout(flush, RETRY_MS * batch.tries);
    } else batches.delete(batch);
    saveBatches();
    if (reply && !reply.ok) reply.text().then((why) => console.warn("ctxrank:", why), () => {});
  }
  function saveBatches() {
    if (batches.size) unsent.set([...batches.keys()]);
    else unsent.clear();
  }

  // The page's own searches get the session, and wait for the clicks that are their context.
  const isSearch = (address) => attempt(() => {
    const url = new URL(address, document.baseURI);
    return allowed && url.href.startsWith(proxy) && /\/_m?search(\/template)?\/?$/.test(url.pathname);
  });
  function beforeSearch() {
    const open = visit.get();
    // A search that a result's own page makes as it loads is not the user coming back.
    if (open && (open.from === location.href || Date.now() - open.at > LANDING_MS)) endVisit();
    flush();
    if (!batches.size) return null;
    const patience = new Promise((resolve) => setTimeout(resolve, WAIT_MS));
    return Promise.race([Promise.all(batches.values()), patience]);
  }
  window.fetch = async (input, init) => {
    if (!isSearch(input?.url ?? input)) return plainFetch(input, init);
    const headers = new Headers(init?.headers ?? input.headers), turn = ++searches;
    await beforeSearch();
    if (allowed && !headers.has(HEADER)) headers.set(HEADER, session());
    const reply = await plainFetch(input, { ...init, headers });
    await reply.clone().json().then((body) => remember(body, turn)).catch(() => {});
    return reply;
  };
  const xhr = XMLHttpRequest.prototype, { open: plainOpen, send, abort, setRequestHeader } = xhr;
  const opened = new WeakMap();
  xhr.open = function (method, url, async = true) {
    opened.set(this, isSearch(url) ? { async } : null);
    return plainOpen.apply(this, arguments);
  };
  xhr.setRequestHeader = function (name) {
    const state = opened.get(this);
    if (state && String(name).toLowerCase() === HEADER.toLowerCase()) state.hasSession = true;
    return setRequestHeader.apply(this, arguments);
  };
  xhr.abort = function () {
    opened.get(this)?.release?.(); // so that the page gets the usual abort events
    return abort.call(this);
  };
  xhr.send = function (body) {
    const state = opened.get(this);
    if (!state) return send.call(this, body);
    const turn = ++searches, ready = beforeSearch();
    const read = () => (this.responseType === "json" ? this.response : JSON.parse(this.response));
    this.addEventListener("load", () => attempt(() => remember(read(), turn)), { once: true });
    state.release = () => {
      if (opened.get(this) !== state) return;
      opened.delete(this);
      if (allowed && !state.hasSession) setRequestHeader.call(this, HEADER, session());
      send.call(this, body);
    };
    if (ready && state.async) ready.then(state.release);
    else state.release();
  };

  // Replies say which search a result came from, so the markup need not.
  const hits = new Map(); // "id:...", "in:INDEX/..." or "url:..." -> result
  let searches = 0;
  function remember(body, turn) {
    for (const hit of (body.responses ?? [body]).flatMap((reply) => reply.hits?.hits ?? [])) {
      const result = { query: hit.fields?.["ctxrank.query_id"]?.[0], doc: hit._id, index: hit._index, turn };
      const links = Object.entries(hit._source ?? {})
        .filter(([name, value]) => /url|link|href/i.test(name) && value && typeof value === "string")
        .map(([, value]) => `url:${attempt(() => new URL(value, document.baseURI).href)}`);
      for (const key of [`id:${hit._id}`, `in:${hit._index}/${hit._id}`, ...links]) {
        const known = hits.get(key);
        if (known?.turn > turn) continue;
        // An id that two indices share names neither of their hits.
        const shared = key.startsWith("id:") && known?.turn === turn && known.index !== hit._index;
        hits.delete(key);
        hits.set(key, shared ? { turn } : result);
      }
    }
    for (const key of [...hits.keys()].slice(0, -MAX_HITS)) hits.delete(key);
    scheduleScan();
  }
  function resultOf(element) {
    const { ctxrankDoc: doc, ctxrankIndex: index } = element.dataset;
    const query = element.closest("[data-ctxrank-query]")?.dataset.ctxrankQuery;
    const result = doc === undefined ? hits.get(`url:${element.href}`)
      : query !== undefined ? { query, doc, index }
      : hits.get(`in:${index}/${doc}`) ?? hits.get(`id:${doc}`);
    return result?.query ? result : null;
  }
  // On a page with no marked results, a link to a hit's URL is that hit.
  function resultElements() {
    const marked = [...document.querySelectorAll(RESULT)];
    if (marked.length || !hits.size) return marked;
    return [...document.links].filter((a) => hits.has(`url:${a.href}`) && !a.closest("nav, footer"));
  }

  // A result was seen if half of it, or half a screen of it, was in view for a second.
  const watched = new Set(), inView = new Set(), seen = new Set();
  let since = new Map(), scanTimer, lookTimer;
  const viewport = new IntersectionObserver((entries) => {
    for (const { target, intersectionRatio, intersectionRect } of entries) {
      if (intersectionRatio >= 0.5 || intersectionRect.height >= innerHeight / 2) inView.add(target);
      else inView.delete(target);
    }
    look();
  }, { threshold: [0, 0.1, 0.25, 0.5] });
  function scheduleScan() {
    if (allowed) scanTimer ??= setTimeout(scan, 50);
  }
  function scan() {
    scanTimer = null;
    followRouter();
    const present = new Set(resultElements());
    for (const element of watched) {
      if (present.delete(element)) continue;
      viewport.unobserve(element);
      watched.delete(element);
      inView.delete(element);
    }
    for (const element of present) {
      viewport.observe(element);
      watched.add(element);
    }
    look();
  }
  function look() {
    const now = performance.now(), waiting = new Map(), due = new Map();
    for (const element of allowed && !document.hidden ? inView : []) {
      const result = resultOf(element), key = JSON.stringify(result, ["query", "doc", "index"]);
      const painted = element.checkVisibility?.({ opacityProperty: true, visibilityProperty: true });
      if (!result || painted === false || seen.has(key)) continue;
      if (now - (since.get(key) ?? now) < SEEN_MS) waiting.set(key, since.get(key) ?? now);
      else {
        seen.add(key);
        due.set(result.query, [...(due.get(result.query) ?? []), result]);
      }
    }
    since = waiting;
    // One search a batch: the proxy takes a batch whole or not at all.
    for (const results of due.values()) {
      while (results.length) report("impression", results.splice(0, MAX_BATCH));
    }
    clearTimeout(lookTimer);
    if (waiting.size) lookTimer = setTimeout(look, SEEN_MS / 4);
  }

  let lastClicked;
  function onActivate(event) {
    const target = event.target;
    if (!allowed || event.button > 1 || !(target instanceof Element)) return;
    // Links and buttons turn Enter into a click themselves.
    if (event.type === "keydown" && (event.key !== "Enter" || target.closest("a[href], button, input, textarea"))) return;
    const control = target.closest(CONTROL), goal = target.closest("[data-ctxrank-convert]");
    const element = target.closest(RESULT) ?? resultElements().find((link) => link === control);
    const result = element && resultOf(element);
    if (goal) return result ? report("conversion", [result]) : convert(goal.dataset.ctxrankConvert);
    // Selecting the text beside a result's link is not a click on the result.
    if (!result || (!control && element.querySelector("a[href]"))) return;
    session();
    endVisit();
    report("click", [result]);
    const at = Date.now(), others = (clicks.get() ?? []).filter(fresh);
    clicks.set([{ ...result, at }, ...others].slice(0, MAX_CLICKS));
    const inBackground = event.button === 1 || event.ctrlKey || event.metaKey;
    if (!inBackground) visit.set({ result, at, from: location.href });
    lastClicked = element;
  }
  function convert(doc) {
    const click = (clicks.get() ?? []).find((c) => fresh(c) && (!doc || c.doc === String(doc)));
    if (click) report("conversion", [click]);
  }

  // Dwell runs from a click until the user is back, searches again, or leaves the result's page.
  function endVisit() {
    const open = visit.get();
    visit.clear();
    if (open && fresh(open)) report("dwell", [open.result], { dwell: (Date.now() - open.at) / 1000 });
  }
  function onLeave() {
    const open = allowed && visit.get();
    if (!open) return;
    // A results page may change its own address on a click, to remember where the user was.
    if (open.from !== location.href && !lastClicked?.checkVisibility?.()) endVisit();
    else if (open.away || Date.now() - open.at < LEAVE_MS) visit.set({ ...open, from: location.href, away: true, routed: false });
    else visit.clear(); // the click led nowhere, and this is something else
  }
  // A single-page app can come and go by pushState, which fires no event but changes the page.
  function followRouter() {
    const open = allowed && !document.hidden && visit.get();
    if (open && open.from !== location.href) visit.set({ ...open, routed: true });
    else if (open?.routed) endVisit();
  }
  function onReturn(event) {
    if (!allowed) return;
    session();
    const open = visit.get();
    if (open?.from === location.href && (open.away || event?.type === "popstate")) endVisit();
    scheduleScan();
  }

  // A withdrawal holds for the site's other tabs too, and for pages that Back would revive.
  const withdrawals = attempt(() => new BroadcastChannel("ctxrank"));
  withdrawals?.addEventListener("message", withdraw);
  function consent(given = true) {
    allowed = Boolean(given);
    if (allowed) return begin();
    withdraw();
    withdrawals?.postMessage("withdrawn");
  }
  function withdraw() {
    allowed = false;
    current = null;
    batches.clear();
    hits.clear();
    setCookie("", 0);
    for (const kept of [unsent, visit, clicks]) kept.clear();
  }
  function begin() {
    if (!batches.size) for (const batch of (unsent.get() ?? []).filter(fresh)) batches.set(batch, null);
    clicks.set((clicks.get() ?? []).filter(fresh));
    flush();
    onReturn();
  }

  for (const type of ["click", "auxclick", "keydown"]) addEventListener(type, onActivate, true);
  for (const type of ["pageshow", "popstate"]) addEventListener(type, onReturn);
  for (const type of ["animationend", "transitionend"]) addEventListener(type, scheduleScan, true);
  addEventListener("pagehide", onLeave);
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) onLeave();
    else onReturn();
    look();
  });
  new MutationObserver(scheduleScan).observe(document, {
    subtree: true,
    childList: true,
    attributeFilter: ["data-ctxrank-doc", "data-ctxrank-query", "href", "class", "hidden"],
  });
  window.ctxrank = { session, convert, consent };
  if (allowed) begin();
})();

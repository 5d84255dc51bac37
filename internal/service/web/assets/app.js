// Sign-in, routing, and the single long poll that updates the inbox and its count.
import { getJSON, signIn, signOut, isSignedIn } from "./api.js";
import { renderAuditPage, renderRecordPage } from "./audit.js";
import { renderConversationsPage } from "./conversations.js";
import { renderError, renderField, setChildren, h } from "./dom.js";
import { renderEgressPage } from "./egress.js";
import { renderGrantsPage } from "./grants.js";
import { renderInboxPage } from "./inbox.js";
import { renderOverviewPage } from "./overview.js";
import { renderTryPage } from "./try.js";

const pages = new Map([
  ["inbox", renderInboxPage], ["conversations", renderConversationsPage], ["egress", renderEgressPage],
  ["audit", renderAuditPage], ["overview", renderOverviewPage], ["grants", renderGrantsPage], ["try", renderTryPage],
]);
const $ = (selector) => document.querySelector(selector);
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// inbox.latest is the most recent response, and inbox.watch selects the page of requests to poll.
const inbox = Object.assign(new EventTarget(), { watch: watchInbox });
// retainedPages holds the latest rendering of each listing, so that Back restores its loaded rows.
// The history entry has its id and scroll position.
const retainedPages = new Map();
const listingRoutes = ["conversations", "conversations/id", "egress", "audit"];
const warnings = new Map();
// navigationController cancels the current page's work, unless the page is retained.
let navigationController;
let pollController;
let signOutReason;

async function renderRoute() {
  navigationController?.abort();
  const controller = (navigationController = new AbortController()), { signal } = controller;
  const [path, search] = location.hash.slice(2).split("?");
  const [name, id] = path.split("/");
  if (name === "sign-in") {
    history.replaceState(null, "", "#/inbox"); // keeps the secret out of the history
    return signIn(id ?? "").catch((error) => (isSignedIn() ? renderRoute() : showSignIn(error.status === 401 ? new Error("That link has been used or has expired.") : error)));
  }
  if (!isSignedIn()) return showSignIn(signOutReason && new Error(signOutReason));

  const pageName = pages.has(name) ? name : "inbox";
  for (const link of $("header nav").children) link.ariaCurrent = link.hash === `#/${pageName}` ? "page" : null;
  const route = id ? `${pageName}/id` : pageName;
  let content;
  try {
    const identity = await getJSON("/v1/me", signal);
    showAccount(identity);
    content = findRetainedContent(route);
    if (!content) {
      content = await (route === "audit/id" ? renderRecordPage : pages.get(pageName))({ identity, id, inbox, signal, query: new URLSearchParams(search) });
      if (!signal.aborted && listingRoutes.includes(route)) retainPage(route, content, controller);
    }
  } catch (error) {
    content = [renderError(error), h("button", { onclick: renderRoute }, "Try again")];
  }
  if (signal.aborted) return;
  setChildren($("main"), content);
  $("main").focus({ preventScroll: true });
  scrollTo(0, history.state?.scrollY ?? 0);
}

function findRetainedContent(route) {
  const page = retainedPages.get(route);
  return page && page.id === history.state?.pageID ? page.content : undefined;
}

function retainPage(route, content, controller) {
  retainedPages.get(route)?.controller.abort();
  const id = Math.random();
  retainedPages.set(route, { id, content, controller });
  history.replaceState({ pageID: id }, "");
  navigationController = undefined;
}

function showAccount(identity) {
  $("header nav").hidden = $("#account").hidden = !identity;
  setChildren($("#person"), identity && `${identity.person} · ${identity.role}`);
  $('header nav a[href="#/overview"]').hidden = !identity?.may_approve;
  const consequence = identity?.hooks_deny ? "The hooks on the service's machine deny every call until it is fixed; remote callers get the last valid one." : "The last valid one remains active.";
  showWarning("service", identity?.policy_fault && `The policy is invalid. ${consequence} ${identity.policy_fault}`);
  if (identity) pollController || watchInbox({ limit: 1 });
  else pollController?.abort(), (pollController = inbox.latest = undefined), showCount(0);
}

// showWarning sets the warning about subject, or removes it if text is falsy.
function showWarning(subject, text) {
  if (warnings.get(subject) === text) return;
  warnings.set(subject, text);
  setChildren($("#alerts"), [...warnings.values()].map((warning) => warning && h("p", {}, warning)));
}

function showCount(total) {
  setChildren($("#pending-count"), total > 99 ? "99+" : total);
  $("#pending-count").hidden = total === 0;
  document.title = total ? `(${total}) Gatehouse` : "Gatehouse";
}

async function watchInbox(parameters) {
  pollController?.abort();
  const { signal } = (pollController = new AbortController());
  for (let seen = ""; !signal.aborted; ) {
    try {
      inbox.latest = await getJSON(`/v1/approvals?${new URLSearchParams({ ...parameters, wait: 25, seen })}`, signal);
      seen = inbox.latest.version;
      showCount(inbox.latest.unfiltered_total);
      inbox.dispatchEvent(new Event("change"));
      showAccount(await getJSON("/v1/me", signal));
      await sleep(0.2);
    } catch (error) {
      if (!signal.aborted) showWarning("service", `${error.message} The inbox may be out of date; trying again.`);
      seen = "";
      await sleep(2);
    }
  }
}

// resetPage removes everything that the previous session loaded.
function resetPage({ detail }) {
  signOutReason = detail.reason;
  for (const page of retainedPages.values()) page.controller.abort();
  retainedPages.clear();
  showAccount(null);
  setChildren($("main"));
  renderRoute();
}

function showSignIn(error) {
  showAccount(null);
  const token = h("input", { type: "password", name: "token", required: true, autocomplete: "current-password" });
  const errorContainer = h("div", {}, error && renderError(error));
  setChildren($("main"), h("form.card.sign-in", {
    onsubmit(event) {
      event.preventDefault();
      signIn(token.value.trim()).catch((error) => setChildren(errorContainer, renderError(error)));
    },
  },
  h("h1", {}, "Sign in"),
  renderField("Token", token),
  errorContainer,
  h("button.primary", {}, "Sign in"),
  h("p.muted", {}, "Open the link that ", h("code", {}, "gatehouse serve"), " printed, or make a token where the service runs:"),
  h("pre.command", {}, "gatehouse token create NAME \\\n  --kind person --role owner")));
  token.focus();
}

$("#sign-out").onclick = signOut;
$("main").onclick = ({ target }) => target.closest("a") && history.replaceState({ ...history.state, scrollY }, "");
addEventListener("hashchange", renderRoute);
addEventListener("sessionchange", resetPage);
addEventListener("revocation", ({ detail }) => showWarning("revocation", !detail.isRevoked &&
  "This browser is signed out, but the service has not confirmed it, so the session stays valid for up to 12 hours. Keep this tab open: it is trying again."));
history.scrollRestoration = "manual"; // a page's content arrives after the browser would restore it
renderRoute();

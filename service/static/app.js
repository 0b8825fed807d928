import { get, report, session } from "./api.js";
import { card, h, quiet } from "./dom.js";
import { jobPage } from "./job.js";
import { clustersPage, jobsPage, usagePage } from "./lists.js";

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const PAGES = { jobs: jobsPage, usage: usagePage, clusters: clustersPage };
let leaving;

function signInPage() {
  const input = h("input", { id: "token", type: "password", autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*" });
  function signIn(event) {
    event.preventDefault();
    session.token = input.value.trim();
    report(null);
    route();
  }
  const form = h("form", { onsubmit: signIn }, h("label", { for: "token" }, "Token"), input, h("button", { class: "primary" }, "Sign in"));
  main.append(h("div", { class: "sign-in" }, card("Sign in", form, quiet("An administrator makes one with `cardhour token create NAME`. It is kept until this tab closes."))));
  input.focus();
}

async function route() {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  main.replaceChildren();
  nav.hidden = !session.token;
  if (!session.token) return signInPage();
  const [path, query] = location.hash.slice(2).split("?");
  const [asked, id] = path.split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : "jobs";
  for (const link of nav.querySelectorAll("a")) link.classList.toggle("current", link.hash === `#/${name}`);
  try {
    const me = await get("me", {}, signal);
    report(null);
    document.querySelector("#who").textContent = `${me.user} (${me.role})`;
    await (id ? jobPage : PAGES[name])(main, { id, me, signal, params: Object.fromEntries(new URLSearchParams(query)) });
  } catch (error) {
    report(error);
  }
}

document.querySelector("#sign-out").addEventListener("click", () => {
  session.token = null;
  route();
});
addEventListener("hashchange", route);
route();

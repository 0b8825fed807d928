import { get, keep } from "./api.js";
import { bars } from "./charts.js";
import { amount, badge, card, duration, figure, h, moment, quiet, show, svg, table } from "./dom.js";

const STATES = ["accepted", "pending", "running", "suspended", "succeeded", "failed", "timed_out", "cancelled", "rejected", "lost"];
const FILTERS = ["name", "owner", "project", "cluster", "batch"];

const go = (page, params) => (location.hash = `#/${page}?${new URLSearchParams(Object.entries(params).filter(([, value]) => value))}`);
const choose = (label, options, chosen, onchange) =>
  h("select", { "aria-label": label, onchange }, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

export function jobsPage(main, { params, signal }) {
  const set = (name) => (event) => go("jobs", { ...params, cursor: "", [name]: event.target.value.trim() });
  const states = choose("State", [["", "Any state"], ...STATES.map((state) => [state, state.replace("_", " ")])], params.state, set("state"));
  const inputs = FILTERS.map((name) => h("input", { type: "search", placeholder: name, "aria-label": name, value: params[name], onchange: set(name) }));
  const list = h("div");
  main.append(h("h1", {}, "Jobs"), h("div", { class: "filters" }, states, inputs), card(null, list));
  keep(signal, 2, async () => {
    const { items, next } = await get("jobs", { ...params, limit: 50, request: false }, signal);
    const rows = items.map((job) => [
      h("a", { href: `#/jobs/${job.id}` }, job.name ?? job.id),
      h("span", { title: job.reason }, badge(job.state)),
      job.owner, job.project, job.cluster, job.gpus, amount(job.card_hours), moment(job.created_at),
    ]);
    show(
      list,
      items.length ? table(["Job", "State", "Owner", "Project", "Cluster", "#GPUs", "#Card-hours", "#Created"], rows) : quiet("No job matches."),
      next && h("p", {}, h("a", { href: `#/jobs?${new URLSearchParams({ ...params, cursor: next })}` }, "Older jobs")),
    );
  });
}

export function usagePage(main, { params, signal }) {
  const days = params.days ?? "30";
  const body = h("div");
  const periods = choose("Period", ["7", "30", "90", "365"].map((count) => [count, `Last ${count} days`]), days, (event) => go("usage", { days: event.target.value }));
  main.append(h("div", { class: "title" }, h("h1", {}, "Usage"), periods), body);
  keep(signal, 15, async () => {
    const [daily, totals, projects] = await Promise.all([
      get("usage", { days, by: "day,project" }, signal), get("usage", { days, by: "project" }, signal), get("projects", { limit: 1000 }, signal),
    ]);
    const named = (item) => item.project ?? "no project";
    const used = new Map(daily.items.map((item) => [`${item.day} ${named(item)}`, item.card_hours]));
    const today = Date.parse(new Date().toLocaleDateString("sv", { timeZone: daily.timezone }));
    const columns = Array.from({ length: days }, (_, at) => new Date(today - (days - 1 - at) * 864e5).toISOString().slice(0, 10));
    const ranked = totals.items.toSorted((a, b) => b.card_hours - a.card_hours);
    const budgets = projects.items.filter((one) => one.budget_card_hours != null);
    show(
      body,
      card(null, h("div", { class: "figures" }, figure("Card-hours", amount(daily.total.card_hours)), figure("GPU hours", amount(daily.total.gpu_hours)), figure("Projects", ranked.length))),
      card(`Card-hours by day (${daily.timezone})`, ranked.length ? bars("Card-hours by day", columns, ranked.map(named), (day, name) => used.get(`${day} ${name}`) ?? 0) : quiet("Nothing was used.")),
      h(
        "div",
        { class: "columns" },
        card("By project", table(["Project", "#GPU hours", "#Card-hours"], ranked.map((item) => [named(item), amount(item.gpu_hours), amount(item.card_hours)]))),
        card("Budgets", budgets.length ? table(["Project", "#Budget", "#Used", "#Reserved", "#Left"], budgets.map((one) => [one.name, ...["budget", "used", "reserved", "balance"].map((part) => amount(one[`${part}_card_hours`]))])) : quiet("No project has one.")),
      ),
    );
  });
}

function meter(counts) {
  const total = counts.free + counts.allocated + counts.unavailable;
  let start = 0;
  const parts = ["allocated", "free", "unavailable"].map((state) => {
    const width = (100 * counts[state]) / total;
    return svg("rect", { class: state, x: (start += width) - width, width, height: 4 }, svg("title", {}, `${counts[state]} ${state}`));
  });
  return svg("svg", { class: "meter", viewBox: "0 0 100 4", preserveAspectRatio: "none" }, parts);
}

const free = (counts) => `${counts.free} of ${counts.free + counts.allocated + counts.unavailable}`;

export function clustersPage(main, { signal }) {
  const body = h("div");
  main.append(h("h1", {}, "Clusters"), body);
  keep(signal, 10, async () => {
    const cards = (await get("clusters", {}, signal)).items.map(async (cluster) => {
      const { items } = await get(`clusters/${encodeURIComponent(cluster.name)}/queues`, {}, signal);
      const seen = cluster.age_seconds == null ? "not yet seen" : `seen ${duration(cluster.age_seconds)} ago`;
      return card(
        null,
        h("div", { class: "title" }, h("h2", {}, cluster.name), badge(cluster.up ? "up" : "down"), quiet(`${[cluster.scheduler, cluster.version].join(" ").trim()}, ${seen}`)),
        cluster.reason && h("p", {}, cluster.reason),
        h("div", { class: "figures" }, Object.entries(cluster.gpus).map(([type, counts]) => h("div", {}, figure(`Free ${type}`, free(counts)), meter(counts)))),
        table(["Queue", "Free GPUs", "#Nodes", "#Waiting", "#Time limit"], items.map((queue) => [
          queue.name + (queue.default ? " (default)" : ""),
          Object.entries(queue.gpus).map(([type, counts]) => `${free(counts)} ${type}`).join(", ") || null,
          queue.nodes, queue.queue_depth, queue.max_time_seconds && duration(queue.max_time_seconds),
        ])),
      );
    });
    show(body, await Promise.all(cards));
  });
}

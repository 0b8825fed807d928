import { get, keep, report, request } from "./api.js";
import { lines } from "./charts.js";
import { amount, badge, card, duration, figure, h, moment, quiet, show } from "./dom.js";

const MOST_LOG_CHARACTERS = 400_000;

export async function jobPage(main, { id, me, signal }) {
  const route = `jobs/${encodeURIComponent(id)}`;
  const [summary, charts, details] = [h("div"), h("div", { class: "columns" }), h("div")];
  let job = await get(route, {}, signal);
  const inside = me.role !== "viewer" && !job.external;

  async function cancel() {
    if (confirm(`Cancel ${job.name ?? job.id}?`)) await request(`${route}/cancel`, { method: "POST" }).catch(report);
  }

  main.append(summary, charts, inside ? logCard(route, job, signal) : "", details);
  keep(signal, 1.5, async () => {
    job = await get(route, {}, signal);
    show(summary, head(job, inside && !job.ended_at && cancel), diagnosis(job.diagnosis), findings(job.findings));
    return Boolean(job.ended_at);
  });
  if (!inside) return;
  keep(signal, 5, async () => {
    const ended = Boolean(job.ended_at);
    const [progress, gpus] = await Promise.all([get(`${route}/progress`, {}, signal), get(`${route}/gpus`, {}, signal)]);
    show(charts, lossCard(progress), gpuCard(gpus));
    return ended;
  });
  show(details, card("Script", h("pre", { id: "script" }, await (await request(`${route}/script`, { signal })).text())));
}

function head(job, cancel) {
  const steps = [["Accepted", job.created_at], ["Submitted", job.submitted_at], ["Started", job.started_at], ["Ended", job.ended_at]];
  const ran = job.runs.reduce((longest, run) => Math.max(longest, run.seconds), 0);
  const facts = [job.id, job.owner, job.project, `${job.cluster}${job.queue ? ` / ${job.queue}` : ""}`, job.scheduler_id && `scheduler id ${job.scheduler_id}`];
  return [
    h("div", { class: "title" }, h("h1", {}, job.name ?? job.id), badge(job.state), cancel && h("button", { class: "danger", onclick: cancel }, "Cancel job")),
    h("p", { class: "quiet" }, facts.filter(Boolean).join("  ·  "), job.batch && ["  ·  ", h("a", { href: `#/jobs?batch=${job.batch}` }, "its batch")]),
    card(
      null,
      h("div", { class: "figures" }, figure("GPUs", `${job.gpus} ${job.gpu_type ?? ""}`), figure("Run time", duration(ran)), figure("Card-hours", amount(job.card_hours)), figure("Hosts", job.hosts.join(", ") || "–"), figure("Attempts", job.attempts)),
      h("ol", { class: "timeline" }, steps.map(([name, at]) => h("li", { class: at ? "reached" : null }, h("b", {}, name), at ? moment(at) : "–"))),
      h("p", { id: "reason" }, job.reason, job.tasks && ` Tasks: ${Object.entries(job.tasks).map(([state, count]) => `${count} ${state}`).join(", ")}.`),
      job.report && h("p", {}, job.report.summary),
      job.attach && h("pre", {}, job.attach.command),
    ),
  ];
}

const diagnosis = (found) =>
  found && h("section", { class: "card alarm", id: "diagnosis" }, h("h2", {}, found.message), found.evidence && h("pre", {}, found.evidence), h("p", {}, found.advice));

const findings = (found) =>
  found.length > 0 && card("Findings", found.map((one) => h("p", {}, badge(one.severity), one.line ? ` Line ${one.line}: ` : " ", one.message)));

function lossCard({ points, epoch, epochs }) {
  const series = new Map([["loss", points.map((point, at) => [at, point.loss])]]);
  const label = (at) => [points[at].epoch != null && `epoch ${points[at].epoch}`, points[at].step != null && `step ${points[at].step}`].filter(Boolean).join(", ");
  const title = `Loss${epoch != null && epochs ? `, at epoch ${epoch} of ${epochs}` : ""}`;
  return card(title, points.length > 1 ? lines("Loss", series, label) : quiet("The log shows no loss."));
}

function gpuCard({ items }) {
  const series = new Map();
  for (const sample of items) {
    const name = `${sample.host}:${sample.gpu}`;
    if (!series.has(name)) series.set(name, []);
    series.get(name).push([Date.parse(sample.at), sample.percent]);
  }
  return card("GPU use, %", items.length > series.size ? lines("GPU use", series, moment, [0, 100]) : quiet("There are too few samples."));
}

function logCard(route, job, signal) {
  const log = h("pre", { id: "log", tabindex: 0 });
  const stream = h("select", { "aria-label": "Stream", onchange: () => start() }, h("option", {}, "stdout"), h("option", {}, "stderr"));
  const task = job.tasks && h("input", { type: "number", min: 0, placeholder: "Task", "aria-label": "Task", onchange: () => start() });
  let reading;

  function start() {
    reading?.abort();
    reading = new AbortController();
    const either = AbortSignal.any([signal, reading.signal]);
    keep(either, 3, async () => {
      const params = { stream: stream.value, task: task?.value, tail: 1000, follow: true };
      const reader = (await request(`${route}/logs`, { params, signal: either })).body.pipeThrough(new TextDecoderStream()).getReader();
      log.textContent = "";
      for (let piece; !(piece = await reader.read()).done; ) append(log, piece.value);
      return true;
    });
  }

  start();
  return card(null, h("div", { class: "title" }, h("h2", {}, "Log"), task, stream), log);
}

// As a terminal would: a carriage return starts its line again, and colours are left out.
function append(log, text) {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
  const all = (log.textContent + text).slice(-MOST_LOG_CHARACTERS).replaceAll("\r\n", "\n").replace(/\x1b\[[\d;]*[A-Za-z]/g, "");
  log.textContent = all.split("\n").map((line) => line.slice(line.lastIndexOf("\r", line.length - 2) + 1)).join("\n");
  if (atEnd) log.scrollTop = log.scrollHeight;
}

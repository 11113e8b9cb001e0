function totalsView({ totals, survey, warnings }) {
  const { written, rejected, failed } = totals.episodes;
  const tile = (value, label, detail, bad) => el(".tile", el(bad ? "b.bad" : "b", value), label, note(detail));
  const tiles = [
    tile(number(written), "episodes", `${number(rejected)} rejected, ${number(failed)} failed`),
    tile(number(totals.samples), "samples", totals.splits.slice(0, 4).map(([name, count]) => `${number(+count)} ${name}`).join(", ")),
    tile(number(totals.frames), "frames", "over all cameras"),
    tile(totals.size, "stored", `in ${counted(totals.shards, "shard")}`),
    tile(number(survey.flagged_samples), "flagged samples", `in ${counted(survey.flagged_episodes, "episode")}`, survey.flagged_samples),
  ];
  return [el(".tiles", tiles), ...warnings.rows.map((text) => el("p.warning", text)), more(warnings, "warning")];
}

function samplesView({ players }) {
  if (!players.length) return [note("This dataset has no samples.")];
  const stage = el("");
  const buttons = players.map((sample) => {
    const [first] = Object.values(sample.layers);
    const kind = el(sample.flags.length ? "b.bad" : "b", sample.kind, sample.flags.length > 0 && " ⚑");
    return el("button", first && picture(first.frames[0]), el("span", kind, el("span", sample.camera), el("span", sample.episode)));
  });
  chooseOne(buttons, (index) => stage.replaceChildren(player(players[index])));
  return [el(".picker", buttons), stage];
}

function histogram(name, score) {
  const [title, unit, meaning] = content.meanings[name];
  const { edges, counts } = score.histogram;
  const [top, limit] = [edges.at(-1), content.limits[name]];
  const bars = counts.map((count, bin) => {
    const end = bin === counts.length - 1 ? Math.max(top, score.max) : edges[bin + 1];
    const bar = el(score.flagged && end > limit ? "i.past" : "i");
    bar.title = `${counted(count, "sample")} from ${scoreText(name, edges[bin])} to ${scoreText(name, end)}`;
    bar.style.height = count ? `${Math.max(4, (100 * count) / Math.max(...counts))}%` : "0";
    return bar;
  });
  const axis = el(".axis", el("span", scoreText(name, 0)), el("span", scoreText(name, top), score.max > top && " or more"));
  return el(
    score.known ? ".score.card" : ".score.card.empty",
    el("h3", title, score.flagged > 0 && el("span.bad", `⚑ ${number(score.flagged)}`)),
    el("code.note", name),
    el("p", el("b", scoreText(name, score.median)), score.known > 0 && " median"),
    el(".bars", bars),
    score.known > 0 && axis,
    note(`${meaning}${limit ? ` Limit: ${limit} ${unit}${unit === "px" ? " at size 224" : ""}.` : ""}`),
    note(`${number(score.known)} known, ${number(score.unknown)} unknown`),
  );
}

function surveyView({ scores, worst_episodes: worst }) {
  const rows = worst.map((each) => [
    each.episode,
    each.component,
    each.camera,
    el(each.flagged_samples ? "span.bad" : "span", `${content.meanings[each.score][0]} ${scoreText(each.score, each.value)}`),
    `${number(each.flagged_samples)} of ${number(each.samples)}`,
  ]);
  const headings = ["Episode", "Component", "Camera", "Weakest score", "Flagged samples"];
  return el(
    "",
    el(".scores", Object.entries(scores).map(([name, score]) => histogram(name, score))),
    rows.length > 0 && el(".worst.card", el("h3", "Worst episodes"), table(headings, rows)),
  );
}

function qualityView({ survey, components }) {
  const choices = [{ name: "All components", survey }, ...components.rows];
  const [stage, buttons] = [el(""), choices.map(({ name }) => el("button", name))];
  chooseOne(buttons, (index) => stage.replaceChildren(surveyView(choices[index].survey)));
  return [components.rows.length > 1 && el(".tabs", buttons), stage];
}

function leftOutView({ causes }) {
  const groups = causes.rows.map(({ count, kind, stage, cause, examples }) =>
    el(
      "details.card",
      el("summary", el(kind === "failed" ? "b.bad" : "b", `${number(count)} ${kind}`), el("span.note", ` at ${stage} `), cause),
      pairs(examples.map(({ episode, reason }) => [episode, reason])),
    ),
  );
  return [...groups, more(causes, "cause"), note(groups.length ? "failures.jsonl lists every one." : "No episode was left out.")];
}

function componentView({ name, source, totals, fields, absent, licences, settings, versions }) {
  const counts = [counted(totals.episodes.written, "episode"), counted(totals.samples, "sample"), totals.size];
  const terms = licences.map(([subject, licence, verdict, bad]) => [subject, licence, el(bad ? "span.bad" : "span", verdict)]);
  return el(
    ".component.card",
    el("h3", name),
    note([`source ${source}`, ...counts].join(" · ")),
    el(".fields", fields.map((field) => el("code", field))),
    absent.rows.map(([field, why, count]) => note(`No ${field} in ${counted(count, "episode")}: ${why}`)),
    more(absent, "reason"),
    table(["Made from", "Licence", "Terms"], terms),
    el("details", el("summary", "Settings"), pairs(settings)),
    el("details", el("summary", "Versions and hashes"), pairs(versions)),
  );
}

document.title = `${content.name} · motionshards report`;
document.querySelector("h1").textContent = content.name;
for (const [id, view] of Object.entries({
  totals: totalsView,
  samples: samplesView,
  quality: qualityView,
  "left-out": leftOutView,
  components: ({ components }) => [...components.rows.map(componentView), more(components, "component")],
})) {
  document.getElementById(id).append(...view(content).filter(Boolean));
}

function totalsView({ totals, survey, partial, warnings }) {
  const { written, rejected, failed } = totals.episodes;
  const { samples, frames, size, shards } = totals;
  const tile = (value, label, detail, bad) => el(".tile", badIf(bad, value, "b"), label, note(detail));
  const tally = (count, noun, ...rest) => tile(number(count), plural(count, noun), ...rest);
  const splits = totals.splits.slice(0, 4).map(([name, count]) => `${number(Number(count))} ${name}`);
  const flagged = survey.flagged_samples;
  const tiles = [
    tally(written, "episode", `${number(rejected)} rejected, ${number(failed)} failed`),
    tally(samples, "sample", splits.join(", ") + (totals.splits.length > splits.length ? ", …" : "")),
    tally(frames, "frame", "over all cameras"),
    tile(size, "stored", `in ${counted(shards, "shard")}`),
    tally(flagged, "flagged sample", `in ${counted(survey.flagged_episodes, "episode")}`, flagged > 0),
  ];
  const alerts = (some) => [...some.rows.map((text) => el("p.warning", text)), more(some, "warning")];
  return [el(".tiles", tiles), ...alerts(partial), ...alerts(warnings)];
}

function samplesView({ players, asked }) {
  if (!players.length) return [note("This dataset has no samples.")];
  const stage = el("");
  const components = new Set(players.map((sample) => sample.component));
  const buttons = players.map((sample, index) => {
    const [first] = sample.views;
    const rank = players.slice(0, index + 1).filter(({ kind }) => kind === sample.kind).length;
    const kind = el(sample.flags.length ? "b.bad" : "b", `${sample.kind} ${rank}`, sample.flags.length > 0 && " ⚑");
    const where = `${sample.camera}, frames ${sample.frame_index[0]}–${sample.frame_index.at(-1)}`;
    const episode = components.size > 1 ? `${sample.component}: ${sample.episode}` : sample.episode;
    const names = el("span", kind, el("span", where), el("span", episode));
    const ariaLabel = `${sample.kind} ${rank}${sample.flags.length ? ", flagged" : ""}: ${episode}, ${where}`;
    return withProperties(el("button", first && picture(first.frames[0]), names), { ariaLabel });
  });
  chooseOne(buttons, (index) => stage.replaceChildren(player(players[index])));
  const part = asked && `${players.length} of the ${counted(asked.samples, "sample")} of ${asked.episode}, worst first.`;
  return [part && note(part), el(".picker", buttons), stage];
}

function histogram(name, score) {
  const { title, unit, meaning, limit } = content.scores[name];
  const { edges, counts, flagged } = score.histogram;
  const top = edges.at(-1);
  const bars = counts.map((count, bin) => {
    const end = bin === counts.length - 1 ? Math.max(top, score.max) : edges[bin + 1];
    const bar = el("i");
    bar.style.setProperty("--flagged", `${(100 * flagged[bin]) / (count || 1)}%`);
    bar.title = `${counted(count, "sample")} from ${scoreText(name, edges[bin])} to ${scoreText(name, end)}`;
    bar.style.height = count ? `${Math.max(4, (100 * count) / Math.max(...counts))}%` : "0";
    return bar;
  });
  const ends = [scoreText(name, 0), scoreText(name, top) + (score.max > top ? " or more" : "")];
  return el(
    ".score.card",
    el("h3", title, score.flagged > 0 && el("span.bad", `⚑ ${number(score.flagged)}`)),
    el("code.note", name),
    el("p", el("b", scoreText(name, score.median)), " median"),
    el(".bars", bars),
    el(".axis", ends.map((text) => el("span", text))),
    note(`${meaning}${limit >= 1 ? ` Limit: ${limit} ${unit}${unit === "px" ? " at size 224" : ""}.` : ""}`),
    note(`${number(score.known)} known, ${number(score.unknown)} unknown`),
  );
}

function surveyView({ scores, worst_episodes: worst }) {
  const rows = worst.map((each) => [
    each.episode,
    each.component,
    each.camera,
    badIf(each.flagged_samples, scoreLine(each.score, each.value)),
    `${number(each.flagged_samples)} of ${number(each.samples)}`,
    copyButton(each.command, each.episode),
  ]);
  const known = Object.entries(scores).filter(([, score]) => score.known);
  const unknown = Object.keys(scores).filter((name) => !scores[name].known);
  const headings = ["Episode", "Component", "Camera", "Weakest score", "Flagged samples", "Open in the viewer"];
  return el(
    "",
    el(".scores", known.map(([name, score]) => histogram(name, score))),
    unknown.length > 0 && note(`Unknown in every sample: ${unknown.join(", ")}.`),
    rows.length > 0 && el(".worst.card", el("h3", "Worst episodes"), table(headings, rows)),
  );
}

function qualityView({ survey, components }) {
  const choices = [{ name: "All components", survey }, ...components.rows];
  const [stage, buttons] = [el(""), choices.map(({ name }) => el("button", name))];
  chooseOne(buttons, (index) => stage.replaceChildren(surveyView(choices[index].survey)));
  return [components.rows.length > 1 && el(".tabs", buttons), stage];
}

function leftOutView({ causes, failures }) {
  const groups = causes.rows.map(({ count, kind, stage, examples }) =>
    el(
      "details.card",
      el(
        "summary",
        badIf(kind === "failed", `${number(count)} ${kind}`, "b"),
        el("span.note", ` at ${stage}${count > 1 ? ", such as" : ":"} `),
        examples[0].reason,
      ),
      pairs(examples.map(({ episode, reason }) => [episode, reason])),
      more({ more: count - examples.length }, "episode"),
    ),
  );
  if (!groups.length) return [note("No episode was left out.")];
  return [...groups, more(causes, "cause"), note(`The full list, with a line for each episode, is ${failures}`)];
}

function componentView({ name, source, totals, fields, absent, licences, settings, versions }) {
  const counts = [counted(totals.episodes.written, "episode"), counted(totals.samples, "sample"), totals.size];
  const terms = licences.map(([subject, licence, verdict, bad]) => [subject, licence, badIf(bad, verdict)]);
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

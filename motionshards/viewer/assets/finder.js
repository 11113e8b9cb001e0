// The list of episodes. While the server is still reading manifests, it asks again every second.
const finder = { start: 0, timer: 0, listed: "" };

function markCurrentEpisode() {
  for (const link of byId("episodes").querySelectorAll("a")) {
    link.ariaCurrent = ["component", "episode"].every((name) => link.row[name] === state.episode?.[name]);
  }
}

function episodeLink(row, sort) {
  const { component, episode } = row;
  const link = el(
    "a",
    el("span", episode),
    el("span.note", [content.components > 1 && component, row.language].filter(Boolean).join(" · ")),
    sort && el("span", scoreText(sort, row.value)),
    row.flagged > 0 && el("span.bad", `⚑ ${counted(row.flagged, "flagged sample")}`),
  );
  withProperties(link, { row, href: `?${new URLSearchParams({ component, episode })}` });
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, "", link.href);
    openLink();
  };
  return el("li", link);
}

const listEpisodes = oneAtATime(async () => {
  clearTimeout(finder.timer);
  const [words, sort, start] = [byId("words").value, byId("sort").value, finder.start];
  const { rows, matches, share_read: share, problem } = await ask("episodes", { words, sort, start });
  const listed = JSON.stringify([rows, sort]);
  // Rebuilding an unchanged list would take the keyboard's focus from it.
  if (listed !== finder.listed) byId("episodes").replaceChildren(...rows.map((row) => episodeLink(row, sort)));
  finder.listed = listed;
  markCurrentEpisode();
  const page = matches > rows.length ? `${number(start + 1)} to ${number(start + rows.length)} of ` : "";
  const progress = share < 1 ? `, in the ${Math.floor(100 * share)}% of the dataset read so far` : "";
  byId("matches").textContent = `${page}${counted(matches, "episode")}${progress}`;
  byId("earlier").hidden = start === 0;
  byId("later").hidden = start + rows.length >= matches;
  if (problem) showProblem(problem);
  else if (share < 1) finder.timer = setTimeout(listEpisodes, 1000);
});

function listFrom(start) {
  finder.start = start;
  listEpisodes();
}

byId("sort").append(...Object.entries(content.scores).map(([name, { title }]) => option(name, `${title}, worst first`)));
byId("words").oninput = byId("sort").onchange = () => listFrom(0);
byId("earlier").onclick = () => listFrom(Math.max(0, finder.start - content.page_rows));
byId("later").onclick = () => listFrom(finder.start + content.page_rows);

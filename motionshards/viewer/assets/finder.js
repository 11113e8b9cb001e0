// The list of episodes. While the server is still reading manifests, it asks again every second.
const finder = { start: 0, timer: 0, listed: "", sort: "" };

// The part of the page's address that says how the list is searched.
function searched() {
  const given = { words: byId("words").value, sort: finder.sort, marks: byId("marks").value };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value));
}

function markCurrentEpisode() {
  for (const link of byId("episodes").querySelectorAll("a")) {
    link.ariaCurrent = ["component", "episode"].every((name) => link.row[name] === state.episode?.[name]);
  }
}

function episodeLink(row) {
  const { component, episode, score, value } = row;
  const link = el(
    "a",
    el("span", episode),
    el("span.note", [content.components > 1 && component, row.language].filter(Boolean).join(" · ")),
    score && (finder.sort || row.flagged > 0) && el("span", scoreLine(score, value)),
    row.flagged > 0 && el("span.bad", `⚑ ${counted(row.flagged, "flagged sample")}`),
    row.marked && el("b.bad", "Marked as bad"),
  );
  withProperties(link, { row, href: `?${new URLSearchParams({ component, episode })}` });
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, "", `?${new URLSearchParams({ component, episode, ...searched() })}`);
    scrollTo(0, 0);
    openLink();
  };
  return el("li", link);
}

const listEpisodes = oneAtATime(async () => {
  clearTimeout(finder.timer);
  const { start } = finder;
  const { rows, matches, scores, share_read: share, problem } = await ask("episodes", { ...searched(), start });
  const listed = JSON.stringify([rows, scores, finder.sort]);
  // Rebuilding an unchanged list would take the keyboard's focus from it.
  if (listed !== finder.listed) {
    byId("episodes").replaceChildren(...rows.map(episodeLink));
    byId("by-score").replaceChildren(...scores.map((name) => option(name, content.scores[name].title)));
    byId("sort").value = finder.sort;
  }
  finder.listed = listed;
  markCurrentEpisode();
  const page = matches > rows.length ? `${number(start + 1)} to ${number(start + rows.length)} of ` : "";
  const progress = share < 1 ? `, in the ${Math.floor(100 * share)}% of the dataset read so far` : "";
  byId("matches").textContent = `${page}${counted(matches, "episode")}${progress}`;
  byId("earlier").hidden = start === 0;
  byId("later").hidden = start + rows.length >= matches;
  if (problem) showProblem({ message: problem });
  else if (share < 1) finder.timer = setTimeout(listEpisodes, 1000);
});

function listFrom(start) {
  finder.start = start;
  if (state.episode) writeLink();
  listEpisodes();
}

byId("words").oninput = byId("marks").onchange = () => listFrom(0);
byId("sort").onchange = () => {
  finder.sort = byId("sort").value;
  listFrom(0);
};
byId("earlier").onclick = () => listFrom(Math.max(0, finder.start - content.page_rows));
byId("later").onclick = () => listFrom(finder.start + content.page_rows);

"use strict";

const content = JSON.parse(document.getElementById("content").textContent);

// Strings become text nodes, so nothing from the data is ever parsed as HTML.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const withProperties = Object.assign;
const number = (value) => value.toLocaleString("en-US");
const plural = (count, noun) => (count === 1 ? noun : `${noun}s`);
const counted = (count, noun) => `${number(count)} ${plural(count, noun)}`;
const rounded = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
const badIf = (bad, text, tag = "span") => el(bad ? `${tag}.bad` : tag, text);
const note = (text) => el("p.note", text);
const more = ({ more }, noun) => more > 0 && note(`${counted(more, `more ${noun}`)} not shown.`);
const pairs = (rows) => el("dl", rows.flatMap(([name, value]) => [el("dt", name), el("dd", value)]));

function scoreText(name, value) {
  const { unit } = content.scores[name];
  if (value === null || value === undefined) return "unknown";
  if (unit === "share") return `${rounded(100 * value)}%`;
  if (unit === "yes or no") return value >= 0.5 ? "yes" : "no";
  return unit === "frames" ? counted(Math.round(value), "frame") : `${rounded(value)} ${unit}`;
}

const scoreLine = (name, value) => `${content.scores[name].title}: ${scoreText(name, value)}`;

// A score that counts frames is yes or no in a single one.
function frameScoreText(name, value) {
  if (content.scores[name].unit !== "frames" || value === null) return scoreText(name, value);
  return value ? "yes" : "no";
}

// On a narrow screen each row becomes a block, in which a cell shows its column's heading.
function table(headings, rows) {
  const cell = (value, column) => {
    const element = el("td", value);
    element.dataset.heading = headings[column];
    return element;
  };
  const top = el("tr.headings", headings.map((heading) => el("th", heading)));
  return el("table", top, rows.map((cells) => el("tr", cells.map(cell))));
}

const picture = (src, selector = "img") => withProperties(el(selector), { src, alt: "" });
const cssColour = (rgb) => `rgb(${rgb.join(" ")})`;
const clockText = (frame, seconds) => `frame ${frame}${Number.isFinite(seconds) ? ` · ${seconds.toFixed(2)} s` : ""}`;

function swatches(named) {
  return named.map(([name, rgb]) => {
    const spot = el("i");
    spot.style.background = cssColour(rgb);
    return el("span.swatch", spot, name);
  });
}

function scaleKey({ key, low, high, unit, is_wheel: isWheel }) {
  if (isWheel) return [picture(key, "img.wheel"), `0 to ${rounded(high)} ${unit}`];
  return [rounded(low), picture(key, "img.strip"), `${rounded(high)} ${unit}`];
}

function legendRow({ title, note, swatches: named, scale }) {
  return el("span", el("b", title), swatches(named), scale && scaleKey(scale), el("span.note", note));
}

// A bar for each object, which is coloured where the object moves.
function movingBars(objects, frames) {
  return objects.map(({ name, colour, moves }) => {
    const starts = [...moves.keys()].filter((at) => moves[at] && !moves[at - 1]);
    const ends = [...moves.keys()].filter((at) => moves[at] && !moves[at + 1]);
    const spans = starts.map((start, span) => {
      const bar = el("i");
      const [left, width] = [start, ends[span] + 1 - start].map((count) => `${(100 * count) / moves.length}%`);
      withProperties(bar.style, { left, width, background: cssColour(colour) });
      return bar;
    });
    const when = starts.map((start, span) => [...new Set([frames[start], frames[ends[span]]])].join("–")).join(", ");
    return el(".moving", el("div", spans), el("span.note", when ? `${name} moves in frames ${when}` : `${name} rests`));
  });
}

// Makes buttons exclusive, and presses one.
function chooseOne(buttons, onChoice, first = 0) {
  buttons.forEach((button, index) => {
    button.onclick = () => {
      buttons.forEach((other) => other.setAttribute("aria-pressed", other === button));
      onChoice(index);
    };
  });
  buttons[first]?.click();
}

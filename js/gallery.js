// What the panels with thumbnails have in common.
import { api } from "../../scripts/api.js";

const MAX_ANSWERS = 512;
const answers = new Map();
const drawn = new WeakMap();

export async function ask(route, question) {
  return (await api.fetchApi(`/styleloom/${route}`, { method: "POST", body: JSON.stringify(question) })).json();
}

// The server's latest answer, or undefined until the first comes. It is asked again once that is `maxAge` ms old.
export function answerTo(route, question, maxAge = Infinity) {
  const body = JSON.stringify(question);
  const known = answers.get(route + body) ?? {};
  answers.delete(route + body);
  answers.set(route + body, known);
  if (answers.size > MAX_ANSWERS) answers.delete(answers.keys().next().value);
  if (!known.waiting && (!known.time || Date.now() - known.time > (known.failed ? 3000 : maxAge))) {
    known.waiting = true;
    ask(route, question)
      .then(
        (answer) => Object.assign(known, { answer, failed: false }),
        () => Object.assign(known, { failed: true }),
      )
      .then(() => Object.assign(known, { waiting: false, time: Date.now() }));
  }
  return known.answer;
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Builds the gallery anew only when its node or `state` changes, so that typing and scrolling are not disturbed.
export function draw(gallery, node, state, build) {
  const key = JSON.stringify(state);
  const last = drawn.get(gallery);
  if (last?.node === node && last.key === key && gallery.firstChild) return;
  drawn.set(gallery, { node, key });
  gallery.replaceChildren(...build());
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

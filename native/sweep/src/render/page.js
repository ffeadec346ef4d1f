"use strict";
const form = document.getElementById("filters");
const search = document.getElementById("search");
const marks = new Map([...document.querySelectorAll(".lane a")].map((a) => [a.hash, a]));
const runs = [...document.querySelectorAll(".run")].map((element) => ({
  element,
  mark: marks.get("#" + element.id),
  text: element.textContent.toLowerCase(),
}));

function filter() {
  const verdicts = new Set([...form.querySelectorAll(":checked")].map((box) => box.value));
  const wanted = search.value.trim().toLowerCase();
  for (const { element, mark, text } of runs) {
    element.hidden = !(verdicts.has(element.dataset.verdict) && text.includes(wanted));
    mark?.classList.toggle("filtered", element.hidden);
  }
  document.getElementById("nothing").hidden = runs.some((run) => !run.element.hidden);
}

function reveal(hash) {
  const run = document.getElementById(hash.slice(1));
  if (run?.matches(".run")) {
    run.hidden = false;
    run.open = true;
  }
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
for (const link of document.querySelectorAll(".lane a, #causes a")) link.addEventListener("click", () => reveal(link.hash));
for (const button of document.querySelectorAll(".reproduce button")) {
  button.addEventListener("click", async () => {
    const command = button.previousElementSibling;
    // Pages served over plain HTTP have no clipboard; the selection is then ready for Ctrl-C.
    getSelection().selectAllChildren(command);
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
filter();
if (location.hash) reveal(location.hash);

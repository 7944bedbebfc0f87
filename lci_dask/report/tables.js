// Sorting and searching. Cells are only ever set as text.
const MORE_ROWS = 500;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const asNumber = (text) => Number(text.replaceAll(",", ""));

function enhance(box, columns) {
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")];
  const numeric = headings.map((heading) => heading.classList.contains("number"));
  const verdict = columns[headings.findIndex((heading) => heading.textContent === "verdict")];
  const textOf = (column, row) => column.texts[column.rows[row]];
  const order = columns[0].rows.map((_, row) => row);
  const firstRows = body.rows.length;
  const search = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search this table",
  });
  let limit = firstRows;

  function matching() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const searched = columns.filter((_, at) => !numeric[at]);
    return words.reduce((rows, word) => {
      const lower = searched.map((column) => column.texts.map((text) => text.toLowerCase()));
      // A whole cell wins, so that a search for Q1 does not also find Q10.
      const whole = lower.some((texts) => texts.includes(word));
      const hits = lower.map((texts) => texts.map((t) => (whole ? t === word : t.includes(word))));
      return rows.filter((row) => searched.some((column, at) => hits[at][column.rows[row]]));
    }, order);
  }

  function show() {
    const rows = matching();
    body.replaceChildren();
    for (const row of rows.slice(0, limit)) {
      const line = body.appendChild(document.createElement("tr"));
      line.classList.toggle("flagged", Boolean(verdict) && textOf(verdict, row) === "dependent");
      columns.forEach((column, at) => {
        const cell = line.insertCell();
        cell.textContent = textOf(column, row);
        cell.classList.toggle("number", numeric[at]);
      });
    }
    const count = box.querySelector(".count");
    if (!count) return;
    count.textContent = `${Math.min(limit, rows.length)} of ${rows.length.toLocaleString("en")} rows.`;
    if (rows.length > limit) {
      const more = count.appendChild(document.createElement("button"));
      more.textContent = "Show more";
      more.onclick = () => {
        limit += MORE_ROWS;
        show();
      };
    }
  }

  function sortBy(at) {
    const state = headings[at].ariaSort;
    const descending = state ? state === "ascending" : numeric[at];
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[at].ariaSort = descending ? "descending" : "ascending";
    const { texts, rows } = columns[at];
    const ranks = new Map([...texts].sort(numeric[at] ? undefined : byName).map((t, i) => [t, i]));
    const sign = descending ? -1 : 1;
    // Blanks come last either way.
    const keys = texts.map((text) =>
      text === "" ? Number.MAX_VALUE : sign * (numeric[at] ? asNumber(text) : ranks.get(text)),
    );
    order.sort((a, b) => keys[rows[a]] - keys[rows[b]]);
    show();
  }

  headings.forEach((heading, at) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.onclick = () => sortBy(at);
  });
  search.oninput = () => {
    limit = firstRows;
    show();
  };
  if (order.length > 5) box.querySelector(".scroll").before(search);
  show();
}

for (const data of document.querySelectorAll(".table > script")) {
  enhance(data.parentElement, JSON.parse(data.textContent));
}

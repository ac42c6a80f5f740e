// Break a displayed formula that is wider than the page. MathJax 3 cannot do so itself.
(async () => {
  const RATHER_SHRINK = 0.9; // a piece that fits at this scale is not broken
  const SMALLEST = 0.7;
  const TOKEN = /\\(?:begin|end)\{\w+\}|\\[A-Za-z]+|\\.|./gs;
  const OPENS = /^(\{|\\left|\\begin.*)$/;
  const CLOSES = /^(\}|\\right|\\end.*)$/;
  const ROWS = /^\s*\\begin\{(split|aligned|gathered)\}(.*)\\end\{\1\}\s*$/s;
  // Where to break, best first. A sign stays with what follows it, and a gap is dropped.
  const BREAKS = [
    { name: "cv-rows", at: /^\\\\$/ },
    { name: "cv-clauses", at: /^\\qquad$/ },
    { name: "cv-clauses", at: /^\\quad$/ },
    { name: "cv-terms", at: /^([=<>]|\\(approx|leq?|geq?|to|leftarrow|[Ll]ong\w+arrow))$/, sign: true },
    { name: "cv-terms", at: /^[-+]$/, sign: true },
    { name: "cv-terms", at: /^[-+]$/, sign: true, inBrackets: true },
  ];

  function split(tex, { at, sign, inBrackets }) {
    const pieces = [""];
    let [groups, brackets] = [0, 0];
    for (const token of tex.match(TOKEN)) {
      groups += OPENS.test(token) - CLOSES.test(token);
      brackets += /^(\(|\[|\\lvert|\\lVert)$/.test(token) - /^(\)|\]|\\rvert|\\rVert)$/.test(token);
      const isUnary = /([=([,]|\\approx|\\[lg]e)\s*$/.test(pieces.at(-1)) && /[-+]/.test(token);
      if (at.test(token) && !groups && !isUnary && (!sign || inBrackets || !brackets)) {
        pieces.push(sign ? `{}${token}` : "");
      } else if (token !== "&" || groups) {
        pieces.push(pieces.pop() + token);
      }
    }
    return pieces.filter((piece) => piece.replace("{}", "").trim());
  }

  // Set the TeX in the parent, in pieces no wider than the room if it can be broken so.
  function place(tex, parent, room) {
    while (ROWS.test(tex)) tex = tex.match(ROWS)[2];
    const ways = BREAKS.map((way) => ({ ...way, pieces: split(tex, way) }));
    const way = ways.find(({ pieces }) => pieces.length > 1);
    if (way?.name !== "cv-rows") {
      const whole = MathJax.tex2chtml(`\\displaystyle ${ways[0].pieces[0]}`, { display: false });
      parent.append(whole);
      MathJax.chtmlStylesheet(); // add the styles of new characters
      if (!way || whole.firstChild.offsetWidth * RATHER_SHRINK <= room) return;
      whole.remove();
    }
    const group = Object.assign(document.createElement("div"), { className: way.name });
    parent.append(group);
    for (const piece of way.pieces) place(piece, group, room);
  }

  function fit(block, tex) {
    block.querySelector(".cv-pieces")?.remove();
    const room = block.clientWidth - 2;
    if (room <= 0 || block.querySelector("mjx-math").offsetWidth <= room) return;
    const pieces = Object.assign(document.createElement("div"), { className: "cv-pieces" });
    const size = parseFloat(block.querySelector("mjx-container").style.fontSize) || 100;
    pieces.style.fontSize = `${size}%`; // MathJax matches the whole formula to the text
    block.append(pieces);
    place(tex, pieces, room);
    const widest = Math.max(...[...pieces.querySelectorAll("mjx-math")].map((m) => m.offsetWidth));
    pieces.style.fontSize = `${size * Math.max(SMALLEST, Math.min(1, room / widest))}%`;
  }

  if (!document.querySelector("div.math")) return;
  await MathJax.startup.promise;
  for (const { display, math, typesetRoot } of MathJax.startup.document.math) {
    const block = display && typesetRoot.closest("div.math");
    if (!block) continue;
    let width;
    new ResizeObserver(() => {
      if (width === block.clientWidth) return;
      width = block.clientWidth;
      requestAnimationFrame(() => fit(block, math));
    }).observe(block);
  }
})();

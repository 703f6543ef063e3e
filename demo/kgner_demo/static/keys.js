// Maps a keyboard event to a command of the annotation editor.
kgner.getCommandForKey = (() => {
  const COMMANDS_BY_KEY = {
    ...{ Enter: ["accept"], " ": ["take"], Delete: ["remove"], Backspace: ["remove"], Escape: ["escape"], ",": ["previous"], ".": ["next"] },
    ...{ ArrowLeft: ["move", -1], ArrowRight: ["move", 1], ArrowUp: ["entity", -1], ArrowDown: ["entity", 1], "[": ["start", -1], "]": ["start", 1] },
    ...{ "⇧ArrowLeft": ["end", -1], "⇧ArrowRight": ["end", 1], "⇧s": ["skip"], "⇧f": ["flag"], "⇧n": ["note"], "⇧h": ["versions"] },
    ...{ "⇧a": ["everywhere"], "⇧k": ["teach"], "⇧e": ["evidence"], "^z": ["undo"], "^y": ["redo"], "^⇧z": ["redo"] },
  };
  const KEYS_BY_CODE = { Space: " ", Comma: ",", Period: ".", BracketLeft: "[", BracketRight: "]", NumpadEnter: "Enter" };

  // An IME reports the key as "Process", or as ， or 【. The physical key code still identifies it.
  const normalizeKey = ({ key, code }) => {
    if (!["Process", "Unidentified"].includes(key) && /^[ -~]+$/.test(key)) return key;
    return KEYS_BY_CODE[code] ?? code.replace(/^(Key|Digit|Numpad)/, "");
  };

  return (event, labels) => {
    const key = normalizeKey(event);
    const hasControlModifier = event.ctrlKey || event.metaKey;
    const digit = /^Digit([1-9])$/.exec(event.code)?.[1];
    const producesDigit = event.key === digit; // on a French keyboard, a digit needs Shift
    if (event.shiftKey && digit && !hasControlModifier && !producesDigit) return ["adopt", digit - 1];
    const name = `${hasControlModifier ? "^" : ""}${event.shiftKey && /^[a-z]/i.test(key) ? "⇧" : ""}${key.length === 1 ? key.toLowerCase() : key}`;
    const label = labels.find(({ hotkey }) => hotkey === name);
    return label ? ["label", label.id] : COMMANDS_BY_KEY[name];
  };
})();

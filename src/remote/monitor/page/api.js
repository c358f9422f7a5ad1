export const NO_ANSWER = "The monitor does not answer, so what is shown may be out of date.";

// It is kept out of the address bar, and so out of the history and of screenshots.
export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}

export async function ask(method, route) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`api/${route}`, { method, headers }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

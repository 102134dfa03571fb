/** Rejects with words for the user: the server's own if it refuses. */
export async function ask(path, question = {}) {
  const gone = () => Promise.reject(new Error("The viewer's server has stopped. Start it again to go on."));
  const response = await fetch(path, { method: "POST", body: JSON.stringify(question) }).catch(gone);
  const text = await response.text().catch(gone);
  if (!response.ok) throw new Error(text);
  return JSON.parse(text);
}

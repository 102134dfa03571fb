/** Rejects with a TypeError if the server is gone, and with its own words if it refuses. */
export async function ask(path, question = {}) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(question) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

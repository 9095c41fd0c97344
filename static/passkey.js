// Makes a passkey, or signs a statement's digest with one, and then submits the form.
{
  const fromHex = (hex) => Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
  const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
  const encode = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

  const ask = (given) => given.passkey === "create"
    ? navigator.credentials.create({ publicKey: {
        challenge: fromHex(given.challenge),
        rp: { name: "Rackproof" },
        user: { id: fromHex(given.user), name: given.email, displayName: given.name },
        pubKeyCredParams: [-7, -8, -257].map((alg) => ({ type: "public-key", alg })),
        authenticatorSelection: { userVerification: "required" },
      } })
    : navigator.credentials.get({ publicKey: {
        challenge: fromHex(given.challenge),
        allowCredentials: given.credentials.split(" ").map((id) => ({ type: "public-key", id: decode(id) })),
        userVerification: "required",
      } });

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!form.dataset.passkey || event.submitter?.name === "add_ssh") return;
    event.preventDefault();
    try {
      if (!navigator.credentials) throw new Error("Passkeys need HTTPS. Use an SSH key instead.");
      const { id, type, response } = await ask(form.dataset);
      const parts = ["clientDataJSON", "attestationObject", "authenticatorData", "signature"].filter((name) => response[name]);
      const answer = { id, rawId: id, type, response: Object.fromEntries(parts.map((name) => [name, encode(response[name])])) };
      form.elements[form.dataset.passkey === "create" ? "passkey" : "signature"].value = JSON.stringify(answer);
      form.submit();
    } catch (error) {
      form.querySelector("[data-passkey-error]").textContent = `The passkey was not used. ${error.message}`;
    }
  });
}

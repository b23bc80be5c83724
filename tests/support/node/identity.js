// oidc-provider on the port given, as a company's provider of single sign-on.
//
// POST /control/people/LOGIN sets a person's claims, or with false disables them.
// POST /control/clients/ID steers the answers to one client: `down`, `claims` to change in its ID
// tokens, and `key`, which is "new" for one that the provider then lists or "foreign".
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const state = { people: new Map(), clients: new Map() };
const tokens = [];

function newKey() {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const jwk = (key) => ({ ...key.export({ format: "jwk" }), kid, use: "sig" });
  const kid = randomUUID();
  return { kid, privateKey, secret: jwk(privateKey), listed: jwk(publicKey) };
}
const first = newKey();
const later = [];

const provider = new Provider(`http://127.0.0.1:${port}`, {
  features: { registration: { enabled: true } },
  jwks: { keys: [first.secret] },
  claims: { email: ["email", "email_verified"], profile: ["name", "groups"] },
  findAccount: (ctx, sub) =>
    state.people.get(sub)
      ? { accountId: sub, claims: () => ({ ...state.people.get(sub), sub }) }
      : undefined,
  pkce: { required: () => true },
  rotateRefreshToken: true,
  issueRefreshToken: (ctx, client) => client.grantTypeAllowed("refresh_token"),
  expiresWithSession: () => false,
});

function signedAgain(token, { claims, key }) {
  const signer = key ? newKey() : first;
  if (key === "new") later.push(signer.listed);
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const payload = { ...JSON.parse(Buffer.from(token.split(".")[1], "base64url")), ...claims };
  const kid = key === "foreign" ? first.kid : signer.kid;
  const content = `${encode({ alg: "RS256", kid })}.${encode(payload)}`;
  return `${content}.${sign("sha256", Buffer.from(content), signer.privateKey).toString("base64url")}`;
}

provider.use(async (ctx, next) => {
  const basic = Buffer.from(ctx.get("authorization").replace(/^Basic /, ""), "base64").toString();
  const steered = state.clients.get(basic.split(":")[0]) ?? {};
  if (steered.down) return void (ctx.status = 503);
  await next();
  // Its pages would load a font from another host.
  if (typeof ctx.body === "string") ctx.body = ctx.body.replace(/@import url\([^)]*\);/g, "");
  if (ctx.oidc?.route === "jwks") ctx.body = { keys: [...ctx.body.keys, ...later] };
  if (ctx.oidc?.route !== "token" || !ctx.body.id_token) return;
  if (steered.claims || steered.key) ctx.body.id_token = signedAgain(ctx.body.id_token, steered);
  const { id_token, access_token, refresh_token } = ctx.body;
  tokens.push(id_token, access_token, refresh_token, ctx.oidc.params.code_verifier);
});

const serve = provider.callback();
createServer(async (request, response) => {
  const [, area, kind, id] = request.url.split("/");
  if (area !== "control") return serve(request, response);
  if (kind in state) state[kind].set(id, await json(request));
  response.end(JSON.stringify(kind === "tokens" ? tokens.filter(Boolean) : null));
}).listen(port, "127.0.0.1");

// Slack's emulator, with one app and three people. Its arguments are the app's scopes.
// For each line of input it empties the workspace and prints its address.
import { createInterface } from "node:readline";
import { createEmulator } from "emulate";

const scopes = process.argv.slice(2);
const people = ["First", "Second", "Third"].map((word) => ({
  name: word.toLowerCase(),
  real_name: `${word} Person`,
  email: `${word.toLowerCase()}@example.com`,
}));
const bot = { bot_id: "B0SABAR000", bot_user_id: "U0SABAR000" };
const emulator = await createEmulator({
  service: "slack",
  port: 0,
  hostname: "127.0.0.1",
  seed: {
    slack: {
      strict_scopes: true,
      users: people,
      oauth_apps: [{ client_id: "1", client_secret: "1", name: "Sabar", redirect_uris: [], ...bot }],
      tokens: [
        { token: "bot", type: "bot", user_id: bot.bot_user_id, scopes, ...bot },
        { token: "bot-without-scopes", type: "bot", user_id: bot.bot_user_id, scopes: [], ...bot },
        ...people.map(({ name }) => ({ token: name, type: "user", user: name })),
      ],
    },
  },
});
for await (const _ of createInterface({ input: process.stdin })) {
  emulator.reset();
  console.log(emulator.url);
}
await emulator.close();

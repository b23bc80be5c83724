// An emulator of Telegram's Bot API, which keeps its messages for an hour.
import TelegramServer from "telegram-test-api";

const port = Number(process.argv[2]);
await new TelegramServer({ host: "127.0.0.1", port, storeTimeout: 3600 }).start();

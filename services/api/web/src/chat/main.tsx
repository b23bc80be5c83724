import { mount } from "../ui/mount";
import { Entrance } from "./Entrance";

mount(<Entrance />);

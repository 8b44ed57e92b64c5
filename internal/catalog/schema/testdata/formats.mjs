// Prints values of each format, with Ajv's verdict on each.
import { ajv } from "./ajv.mjs";

const samples = {
  "uri-template": ["https://api.example.com/shops/7/orders{/order_id}", "https://{shop}.example.com{?a,b}{#c}", "{+base}/x", "", "/a{b", "/a}", "{{a}}", "{}"],
  uri: ["https://example.com/a?b#c", "git://example.com/a.git", "urn:isbn:1", "mailto:a@example.com", "http://ex%61mple.com", "postgres://a:1,b:2/c", "http://[::1]/", "/a", "git@example.com:a.git", "http://a/%zz"],
  "uri-reference": ["../a?b", "#c", "http://ex%61mple.com", "\\a"],
  "date-time": ["2027-01-04T10:00:00Z", "2027-01-04 10:00:00.5+01:00", "2027-01-04T10:00:00+0100", "2027-01-04 10:00:00.123-05", "2027-01-04t10:00:00z", "2016-12-31T23:59:60Z", "2027-01-04T10:00:00", "2027-02-30T10:00:00Z", "2027-01-04T10:00:00+2500", "2027-01-04"],
  time: ["10:00:00+0530", "10:00:00Z", "10:00:00-00", "10:00:00", "25:00:00Z"],
  date: ["2028-02-29", "2027-02-29"],
  uuid: ["urn:uuid:2EB8AA08-AA98-11EA-B4AA-73B441D16380", "2eb8aa08-aa98-11ea-b4aa-73b441d16380", "2eb8aa08"],
  duration: ["P1DT2H", "P1Y3D", "PT1H5S", "P2W", "PT", "1D"],
  email: ["a+b@example.com", "o'brien@example.com", "a", "a..b@example.com"],
  hostname: ["example.com.", "1a.example", "-a.example"],
  period: ["2027-Q1"],
  semver: ["v1.2"],
};
console.log(JSON.stringify(Object.entries(samples).flatMap(([format, values]) => values.map((value) => ({ format, value, valid: ajv.validate({ format }, value) })))));

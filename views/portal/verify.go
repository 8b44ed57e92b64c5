package portal

// plainExamples verify an HMAC signature with the language's standard library alone.
var plainExamples = []verifyExample{
	{"verify-php", "PHP", verifyInPHP},
	{"verify-ruby", "Ruby", verifyInRuby},
	{"verify-java", "Java", verifyInJava},
	{"verify-csharp", "C#", verifyInCSharp},
}

const (
	verifyInPHP = `<?php
// verify($secret, file_get_contents('php://input'), getallheaders())
function verify(string $secret, string $rawBody, array $headers): bool
{
    $headers = array_change_key_case($headers);
    $id = $headers['webhook-id'] ?? '';
    $timestamp = $headers['webhook-timestamp'] ?? '';
    if (abs(time() - (int) $timestamp) > 300) {
        return false;
    }
    $key = base64_decode(substr($secret, strlen('whsec_')), true)
        ?: throw new InvalidArgumentException('Give the secret that begins whsec_');
    $expected = 'v1,' . base64_encode(hash_hmac('sha256', "$id.$timestamp.$rawBody", $key, true));
    foreach (explode(' ', $headers['webhook-signature'] ?? '') as $signature) {
        if (hash_equals($expected, $signature)) {
            return true;
        }
    }
    return false;
}`

	verifyInRuby = `require "openssl"

# In Rails: verify(secret, request.raw_post, request.headers)
def verify(secret, raw_body, headers)
  id, timestamp = headers["webhook-id"], headers["webhook-timestamp"]
  return false if (Time.now.to_i - timestamp.to_i).abs > 300

  key = secret.delete_prefix("whsec_").unpack1("m0")
  raise ArgumentError, "Give the secret that begins whsec_" if key.empty?

  digest = OpenSSL::HMAC.digest("SHA256", key, "#{id}.#{timestamp}.".b + raw_body.b)
  expected = "v1,#{[digest].pack("m0")}"
  headers["webhook-signature"].to_s.split.any? { |signature| OpenSSL.secure_compare(expected, signature) }
end`

	verifyInJava = `import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.Base64;
import java.util.function.UnaryOperator;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

class Webhooks {
    // In a servlet: verify(secret, request.getInputStream().readAllBytes(), request::getHeader)
    static boolean verify(String secret, byte[] rawBody, UnaryOperator<String> header) throws GeneralSecurityException {
        String id = header.apply("webhook-id");
        String timestamp = header.apply("webhook-timestamp");
        String signatures = header.apply("webhook-signature");
        if (id == null || timestamp == null || signatures == null || !timestamp.matches("\\d{1,12}")
                || Math.abs(Instant.now().getEpochSecond() - Long.parseLong(timestamp)) > 300) {
            return false;
        }
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(Base64.getDecoder().decode(secret.substring("whsec_".length())), "HmacSHA256"));
        mac.update((id + "." + timestamp + ".").getBytes(UTF_8));
        byte[] expected = ("v1," + Base64.getEncoder().encodeToString(mac.doFinal(rawBody))).getBytes(UTF_8);
        for (String signature : signatures.split(" ")) {
            if (MessageDigest.isEqual(expected, signature.getBytes(UTF_8))) {
                return true;
            }
        }
        return false;
    }
}`

	verifyInCSharp = `using System;
using System.Linq;
using System.Security.Cryptography;
using System.Text;

static class Webhooks
{
    // In ASP.NET Core: Verify(secret, rawBody, name => request.Headers[name])
    public static bool Verify(string secret, byte[] rawBody, Func<string, string?> header)
    {
        var timestamp = header("webhook-timestamp");
        if (!uint.TryParse(timestamp, out var seconds) || Math.Abs(DateTimeOffset.UtcNow.ToUnixTimeSeconds() - seconds) > 300)
            return false;

        var key = Convert.FromBase64String(secret["whsec_".Length..]);
        var signed = Encoding.UTF8.GetBytes($"{header("webhook-id")}.{timestamp}.").Concat(rawBody).ToArray();
        var expected = Encoding.UTF8.GetBytes("v1," + Convert.ToBase64String(HMACSHA256.HashData(key, signed)));
        return (header("webhook-signature") ?? "").Split(' ')
            .Any(signature => CryptographicOperations.FixedTimeEquals(expected, Encoding.UTF8.GetBytes(signature)));
    }
}`
)

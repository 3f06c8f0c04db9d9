# Your CDN. Put in your own names and addresses, then run: geoedge deploy

# The name that viewers use. You will delegate it to the name servers below.
name: media.example.org

# The bucket's public URL, with the bucket's name in it.
origin: https://s3.example.net/my-bucket
# site: true  # if the origin is a whole web site instead

# A public object that is always in the bucket. Without one, a mistyped origin
# gives 404 for everything and still looks healthy.
# health_object: /health.txt

# For several names, write sites in place of the keys above. Each has an origin, a folder or a proxy.
# sites:
#   - name: media.example.org
#     origin: https://s3.example.net/my-bucket
#   - name: blog.example.org
#     aliases: [www.example.org]        # redirected to the name
#     folder: public                    # files on this machine
#   - name: social.example.org
#     proxy: https://origin.example.org # an application
#     cache: ["/packs/*", "/assets/*"]  # its paths that are the same for everyone

# For the certificate authority, which is Let's Encrypt unless acme_ca names another.
# email: admin@example.org
# acme_ca: https://acme-staging-v02.api.letsencrypt.org/directory

# Where to post a fault that has lasted 2 minutes: an ntfy topic or a Slack-compatible
# webhook. Give its URL, or the path of a file that holds it.
# notify: https://ntfy.example.org/my-secret-topic

# Every server is a name server too. Resolvers prefer the nearest one, and a far
# one costs a viewer a round trip before anything starts.
servers:
  - id: fra
    at: Frankfurt                # a city, "Portland, US", or "50.11, 8.68"
    addresses: [192.0.2.1]       # with IPv6: [192.0.2.1, "2001:db8:1::1"]
    nameserver: ns1.example.org  # it also answers DNS; with `edge: false`, only that
    # ssh: debian@192.0.2.1      # the login, if it is not root; it needs sudo without a password
    # shield: true               # the others fetch through it; for the edge beside the bucket
    # max_size: 30GB             # disk for the cache; 10GiB if left out
    # traffic_limit: 2TB         # a month; past it, viewers go to the other edges; "2TB stop" also refuses them
    # origin_limit: 50GB         # a day from each bucket; past it, only cached files are served
    # client_limit: 20GB         # an hour to one network; past it, that network is refused
    # bind: [10.0.0.5]           # behind NAT: the machine's own addresses

  - id: ash
    at: "39.02, -77.47"
    addresses: [198.51.100.1]
    nameserver: ns2.example.org

  - id: sin
    at: Singapore
    addresses: [203.0.113.1]
    nameserver: ns3.example.org

# Further lines for the Corefile's geoedge block, and for the Caddyfile's media_cache block.
# geoedge: |
#   route country IN to sin
# media_cache: |
#   replicate
